"""Keeping only the programs that were used last.

JAX keeps every program of a jitted function for as long as the function lives, and each holds
tens of megabytes and hundreds of memory maps. A process that fits ever new sizes would run out.
"""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import jax

__all__ = ["recent", "shapes_of"]

T = TypeVar("T")

_MOST_IN_A_GROUP, _MOST_IN_ALL = 6, 32

_kept: dict[tuple[Hashable, Hashable], Any] = {}
_lock = threading.Lock()
# JAX traces this anew when it would trace any function anew: under another default device or
# setting, and after `jax.clear_caches()`. So its jaxpr makes ours follow the same rules.
_nothing = jax.jit(lambda: None)


def recent(group: Hashable, key: Hashable, make: Callable[[], T]) -> T:
    """Return what `make` gave for this key, if it is still kept. A group's oldest go first."""
    key = key, _nothing.trace().jaxpr
    value = _kept.get((group, key)) or make()
    with _lock:
        _kept.pop((group, key), None)
        _kept[group, key] = value
        same_group = [entry for entry in _kept if entry[0] == group]
        for entry in {*same_group[:-_MOST_IN_A_GROUP], *list(_kept)[:-_MOST_IN_ALL]}:
            del _kept[entry]
    return value


def shapes_of(tree: Any) -> Hashable:
    """All of a pytree that decides its trace: the static fields, shapes and dtypes."""
    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple(jax.typeof(leaf) for leaf in leaves)
