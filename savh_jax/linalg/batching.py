"""Rules for `vmap`, for operations whose own batched form is slow or unsafe on a CPU."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax import lax

__all__ = ["map_batch", "unbatched_on_cpu"]


def map_batch(function: Callable[..., Any], batched: Sequence[Any], *arguments: Any) -> Any:
    """Apply `function` to each member of a batch in turn. `batched` flags the arguments' leaves."""
    leaves, structure = jax.tree.flatten(arguments)
    flags = jax.tree.leaves(batched)

    def one(members: list[Any]) -> Any:
        own = (
            shared if member is None else member
            for shared, member in zip(leaves, members, strict=True)
        )
        return function(*jax.tree.unflatten(structure, own))

    return lax.map(one, [leaf if flag else None for leaf, flag in zip(leaves, flags, strict=True)])


def unbatched_on_cpu(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make `vmap` of `function` a loop on a CPU, and leave it batched on an accelerator.

    Positional arguments are arrays, and keyword arguments are static.
    """

    @functools.wraps(function)
    def call(*arrays: Any, **options: Any) -> Any:
        plain = functools.partial(function, **options)
        guarded = jax.custom_batching.custom_vmap(lambda *arrays: plain(*arrays))

        @guarded.def_vmap
        def rule(size: int, batched: list[Any], *arrays: Any) -> tuple[Any, Any]:
            axes = jax.tree.map(lambda flag: 0 if flag else None, tuple(batched))
            result = lax.platform_dependent(
                *arrays,
                cpu=functools.partial(map_batch, guarded, batched),
                default=jax.vmap(plain, axes),
            )
            return result, jax.tree.map(lambda _: True, result)

        return guarded(*arrays)

    return call
