"""The cells of an index's tables, arranged so that a filter reads only the rows that it keeps."""

import bisect
import dataclasses
import functools
import itertools
import numbers
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Int, UInt8

from savh_jax.data.captions import clean_text
from savh_jax.data.readers.tables import column_key
from savh_jax.pictures.entries import Entry, JsonLines
from savh_jax.records import stored

__all__ = ["Columns", "index_columns"]

_WHOLE_NUMBER = re.compile(r"-?(0|[1-9]\d*)")


@stored("picture-columns")
@dataclasses.dataclass(frozen=True, eq=False)
class Columns:
    """The rows that have each value of each column. Empty cells are left out.

    Attributes:
        spans: each column's first line, and the one after its last.
        lines: a column's values in order, then the next column's, as `JsonLines`.
        starts: where each value's part of `rows` begins.
    """

    n_rows: int
    spans: dict[str, tuple[int, int]]
    lines: UInt8[np.ndarray, " bytes"]
    starts: Int[np.ndarray, " values+1"]
    rows: Int[np.ndarray, " cells"]

    @functools.cached_property
    def _values(self) -> Any:
        return JsonLines(self.lines)

    def counts(self, column: str, limit: int | None = None) -> dict[str, int] | None:
        """How many rows have each value. `None` if there are more than `limit` values."""
        first, end = self._span(column)
        if limit is not None and end - first > limit:
            return None
        values = map(self._values.__getitem__, range(first, end))
        return dict(zip(values, np.diff(self.starts[first : end + 1]).tolist(), strict=True))

    def select(self, where: Mapping[str, Any]) -> Bool[np.ndarray, " n"]:
        """Mark the rows that have, in every column of `where`, one of the values that it gives."""
        if not isinstance(where, Mapping):
            raise ValueError("where must map columns to values, as in where={'gender': 'Women'}")
        selected = np.ones(self.n_rows, bool)
        for column, wanted in where.items():
            first, end = self._span(column)
            is_several = isinstance(wanted, Iterable) and not isinstance(wanted, str | Mapping)
            texts = {text for one in (wanted if is_several else [wanted]) for text in _texts(one)}
            has_one = np.full(self.n_rows, "" in texts)
            if "" in texts:
                has_one[self.rows[self.starts[first] : self.starts[end]]] = False
            for text in texts:
                line = bisect.bisect_left(self._values, text, first, end)
                if line < end and self._values[line] == text:
                    has_one[self.rows[self.starts[line] : self.starts[line + 1]]] = True
            selected &= has_one
        return selected

    def _span(self, column: str) -> tuple[int, int]:
        alike = [name for name in self.spans if column_key(name) == column_key(str(column))]
        if column in self.spans or len(alike) == 1:
            return self.spans.get(column) or self.spans[alike[0]]
        if not self.spans:
            raise ValueError(
                f"the index holds no table, so it has no column {column!r}; if an earlier release "
                "made it from one, 'savh update' reads its columns"
            )
        shown = ", ".join(repr(name[:60]) for name in itertools.islice(self.spans, 30))
        raise ValueError(f"the index has no column named {column!r}; its columns are {shown}")


def index_columns(entries: Sequence[Entry]) -> Columns:
    by_column: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, entry in enumerate(entries):
        for column, cell in (entry.columns or {}).items():
            rows_with = by_column[column]
            for value in filter(None, set(map(_spaced, [cell] if isinstance(cell, str) else cell))):
                rows_with[value].append(row)
    pairs = [pair for rows_with in by_column.values() for pair in sorted(rows_with.items())]
    edges = itertools.accumulate(map(len, by_column.values()), initial=0)
    return Columns(
        n_rows=len(entries),
        spans=dict(zip(by_column, itertools.pairwise(edges), strict=True)),
        lines=JsonLines.of(value for value, _ in pairs).lines,
        starts=np.cumsum([0, *(len(rows) for _, rows in pairs)]),
        rows=np.fromiter(itertools.chain.from_iterable(rows for _, rows in pairs), np.int32),
    )


def _spaced(text: str) -> str:
    """Nobody can see that a space is doubled, or is a no-break one."""
    return " ".join(text.split())


def _texts(value: Any) -> list[str]:
    """The ways in which a table may have written a value. pandas writes 2011 as `2011.0`."""
    if isinstance(value, bool | np.bool_):
        return [str(value), str(value).lower(), str(value).upper()]
    if value is None or (isinstance(value, numbers.Real) and value != value):
        return [""]
    if isinstance(value, numbers.Number):
        text = str(value).removesuffix(".0")
        padded = text if "." in text else f"{text}."
        return [text, *(padded + "0" * count for count in range(1, 7))]
    if isinstance(value, Mapping | slice) or callable(value):
        raise ValueError(f"where takes a value or a list of values, not {value!r:.80}")
    text = _spaced(clean_text(str(value)))
    return [text, f"{text}.0"] if _WHOLE_NUMBER.fullmatch(text) else [text]
