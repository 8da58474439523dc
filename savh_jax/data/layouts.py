"""Decide which variables are the picture features, the text and the labels.

Each role is filled by one variable, or by a family such as `I_tr`, `I_te` and `I_db`, whose members
share a stem and hold the parts of a stored split.
"""

import re
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

from savh_jax.data.sources import list_file
from savh_jax.data.variables import Variable

__all__ = ["WHOLE", "Catalogue", "Family", "choose_roles"]

Family = dict[str, Variable]
"""A role's variables by part: `train`, `database` and `query`, or `WHOLE`."""

WHOLE = "whole"
_PARTS = {
    "train": ("tr", "trn", "train", "training"),
    "query": ("te", "tst", "test", "query"),
    "database": ("db", "database", "retrieval"),
}
_PART_OF = {word: part for part, words in _PARTS.items() for word in words}
_ANY, _LONG = "|".join(_PART_OF), "training|train|test|query|database|retrieval"
_PART_PATTERNS = (
    rf"(?P<stem>.+)[-_./](?P<part>{_ANY})",  # I_tr
    rf"(.+_)?(?P<part>{_ANY})[-_./](?P<stem>.+)",  # mirflickr_train_DenseSift
    rf"(?P<stem>.+?)(?P<part>{_LONG})",  # XDatabase
    rf"(?P<part>{_LONG})(?P<stem>.+)",  # databaseL
)
# The usual stems of each role. A later group counts only if no earlier one is present.
_USUAL = {
    "image": (("image",), ("i", "xall", "x", "v", "img", "features", "densesift", "bow_int")),
    "text": (("text",), ("t", "yall", "txt", "tags", "alltags1k")),
    "labels": (
        ("labels",),
        ("label", "l", "lall", "classes", "alllabels", "gnd", "gt", "truth", "truelabel"),
    ),
}
_PIXELS = ("iall", "images")
_VIEW = re.compile(r"(.+)\{(\d+)\}")
_MAX_LISTED = 40


def _stem_and_part(variable: Variable) -> tuple[str, str]:
    name = (variable.key or variable.file.stem).lower()
    for pattern in _PART_PATTERNS:
        if match := re.fullmatch(pattern, name):
            return match["stem"], _PART_OF[match["part"]]
    return name, WHOLE


def _stem(variable: Variable) -> str:
    return _stem_and_part(variable)[0]


def _may_be_matrix(variable: Variable) -> bool:
    return variable.shape is None or (len(variable.shape) == 2 and min(variable.shape) > 1)


class Catalogue:
    """The variables at one path, and ways to pick among them."""

    def __init__(
        self, path: Path, variables: Sequence[Variable], option: str | None = None
    ) -> None:
        """Errors tell the user to give `option`, or by default the option named as the role."""
        self.path, self.variables, self.option = path, variables, option
        self.views = [v for v in variables if _VIEW.fullmatch(v.name) and _may_be_matrix(v)]

    def error(self, problem: str, role: str) -> ValueError:
        """Build an error that lists the variables and says how to name one."""
        option = self.option or role
        several_files = len({variable.file for variable in self.variables}) > 1
        listed = [
            (f"{v.file.name}:{v.key}" if several_files and v.key else v.name)
            + (f" ({'×'.join(map(str, v.shape))})" if v.shape else "")
            for v in self.variables[:_MAX_LISTED]
        ] + ["..."] * (len(self.variables) > _MAX_LISTED)
        if not listed:
            return ValueError(f"{self.path} holds no arrays of numbers")
        without = ", or 'none' to do without" if option in ("text", "labels") else ""
        if self.path.is_dir():
            without += ", or pass one of the files"
        return ValueError(
            f"{self.path}: {problem}. It holds {', '.join(listed)}. Give a name with "
            f"{option}='NAME' in Python or --{option} NAME on the command line{without}"
        )

    def named(self, choice: str | int, role: str) -> Family:
        """Find a variable, a family's stem, a view's number, or a file."""
        name = str(choice)
        found = [v for v in self.variables if name in (v.name, f"{v.file.name}:{v.key}")]
        found = found or self._with_stems([name.lower()])
        found = found or [v for v in self.variables if name.lower() == v.name.lower()]
        found = found or [v for v in self.views if v.name.endswith(f"{{{name}}}")]
        if found:
            return self._family(found, role)
        file = Path(name).expanduser()
        inside = [v for v in self.variables if v.file.name == name]
        if not inside and (len(name) > 4096 or not file.is_file()):
            raise self.error(f"there is no variable or file {name!r}", role)
        return Catalogue(file, inside or list_file(file), self.option).only(role)

    def only(self, role: str) -> Family:
        """Return the one variable that there is, or else the one that usually has this role."""
        if len(self.variables) == 1:
            stem = _stem(self.variables[0])
            others = [names for other, names in _USUAL.items() if other != role]
            if self.variables[0].key is None or not any(stem in a + b for a, b in others):
                return self._family(self.variables, role)
        if family := self.usual(role):
            return family
        raise self.error(f"no variable has a usual name for the {role}", role)

    def usual(self, role: str, taken: Iterable[Variable] = ()) -> Family:
        """Return the variables that have this role by convention, if there are any."""
        taken = list(taken)
        for stems in _USUAL[role]:
            found = [v for v in self._with_stems(stems) if v not in taken]
            if role == "labels":  # some files repeat the labels for each view
                found = found or self._with_stems([f"{stem}{{1}}" for stem in stems])
            if found:
                return self._family(found, role)
        if role == "image" or (role == "text" and any(v in self.views for v in taken)):
            return self._first_view(role, taken)
        if role == "text" and self.views:
            return self._first_view(role, self.views[:1])
        # `Y` is the text in DCMH and DLFH, which have labels besides, and elsewhere the labels.
        y = [v for v in self._with_stems(["y", "y{1}"]) if v not in taken]
        has_labels = bool(self._with_stems(sum(_USUAL["labels"], ())))
        is_matrix = any(map(_may_be_matrix, y))
        if role == "labels":
            found = y if self.views or not is_matrix else []
        elif has_labels:
            found = y if is_matrix else []
        else:  # in LEAR's sets that have classes, `annot` repeats them
            found = [v for v in self._with_stems(["annot"]) if v not in taken]
        return self._family(found, role)

    def _first_view(self, role: str, taken: Sequence[Variable]) -> Family:
        cells = {view.name.rpartition("{")[0] for view in self.views if view in taken}
        cells = cells or {view.name.rpartition("{")[0] for view in self.views}
        if len(cells) > 1:
            raise self.error("there are several cell arrays of views", role)
        free = [v for v in self.views if v not in taken and v.name.rpartition("{")[0] in cells]
        return self._family([v for v in free if v.name == free[0].name], role)

    def _with_stems(self, stems: Sequence[str]) -> list[Variable]:
        """A struct's field, such as `data.I_tr`, also answers to its own name."""
        return [v for v in self.variables if {_stem(v), _stem(v).rpartition(".")[2]} & {*stems}]

    def _family(self, variables: Sequence[Variable], role: str) -> Family:
        family = {_stem_and_part(variable)[1]: variable for variable in variables}
        if len(family) < len(variables) or len(set(map(_stem, variables))) > 1:
            names = dict.fromkeys(variable.name for variable in variables)
            raise self.error(
                f"more than one variable could be the {role} ({', '.join(names)})", role
            )
        if len(family) > 1:
            family.pop(WHOLE, None)
        return family


def choose_roles(catalogue: Catalogue, choices: dict[str, str | int | None]) -> dict[str, Family]:
    """Fill the roles `image`, `text` and `labels`, as chosen or else by convention.

    A role that nothing fills is left out. The families returned all have the same parts.
    """
    roles = {
        role: {} if choice == "none" and role != "image" else catalogue.named(choice, role)
        for role, choice in choices.items()
        if choice is not None
    }
    for role in choices:
        if role not in roles:
            roles[role] = catalogue.usual(role, _members(roles))
    pixels = [v.name for v in catalogue.variables if _stem(v) in _PIXELS]
    own = [variable for variable in catalogue.variables if variable.file == catalogue.path]
    if not roles["image"] and len(own) == 1 and own[0] not in _members(roles) and not pixels:
        roles["image"] = catalogue.named(_stem(own[0]), "image")  # all that the named file holds
    if not roles["image"]:
        hint = f" ({pixels[0]} is raw pixels, not features)" if pixels else ""
        raise catalogue.error(f"no variable has a usual name for picture features{hint}", "image")
    if not roles["text"] and choices["text"] is None:
        _check_no_text_is_missed(catalogue, roles)
    guessed = [
        f"{variable.name} as the {role}"
        for role in ("image", "text")
        for variable in roles[role].values()
        if choices[role] is None and variable in catalogue.views
    ]
    if guessed:
        warnings.warn(
            f"{catalogue.path}: took {' and '.join(guessed)}, of {len(catalogue.views)} views; "
            "choose others by number with image= and text= (--image, --text)",
            stacklevel=3,
        )
    return _same_parts(catalogue, {role: roles[role] for role in choices if roles[role]}, choices)


def _members(roles: dict[str, Family]) -> list[Variable]:
    return [variable for family in roles.values() for variable in family.values()]


def _check_no_text_is_missed(catalogue: Catalogue, roles: dict[str, Family]) -> None:
    """Learning without text that is there, under another name, would be a silent mistake."""
    used = set(map(_stem, _members(roles)))
    counts = {max(v.shape[:1]) for v in roles["image"].values() if v.shape}
    for variable in catalogue.variables:
        spare = _stem(variable) not in (*used, *_PIXELS, *sum(_USUAL["labels"], ()))
        if spare and _may_be_matrix(variable) and counts & {*(variable.shape or ())}:
            problem = f"{variable.name} could be the text, but has no usual name for it"
            raise catalogue.error(problem, "text")


def _same_parts(
    catalogue: Catalogue, roles: dict[str, Family], choices: dict[str, str | int | None]
) -> dict[str, Family]:
    """Naming one part, such as `I_tr`, takes that part alone from the other roles too."""
    single = {part for role, family in roles.items() if len(family) == 1 for part in family}
    named = {part for role, family in roles.items() if choices[role] for part in family}
    if len(named) == 1 and named <= single:
        roles = {
            role: {part: family[part] for part in named} if named <= family.keys() else family
            for role, family in roles.items()
        }
    parts = {part for family in roles.values() for part in family}
    if all(len(family) == 1 for family in roles.values()) and len(parts - {WHOLE}) <= 1:
        return {role: {WHOLE: next(iter(family.values()))} for role, family in roles.items()}
    for role, family in roles.items():
        if missing := sorted(parts - family.keys() - {WHOLE}):
            names = ", ".join(variable.name for variable in family.values())
            raise catalogue.error(f"the {role} ({names}) has no {missing[0]} part", role)
    return roles
