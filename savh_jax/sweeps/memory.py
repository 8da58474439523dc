"""Choosing how many grid points a device can work on at once."""

from collections.abc import Iterable, Iterator
from typing import Any

import jax
import psutil
from jax.extend import core

from savh_jax.hosts import agreed
from savh_jax.sweeps.program import Program

__all__ = ["largest_chunk", "memory_budget"]

# A CPU gains from a batch only while the batch stays in its cache.
_CPU_BUDGET = 32 << 20
_LIVE_COPIES = 6


def memory_budget(device: Any) -> int:
    """The bytes that a chunk may take on `device`."""
    if limit := (device.memory_stats() or {}).get("bytes_limit"):
        return int(limit) // 2
    return min(_CPU_BUDGET, psutil.virtual_memory().available // (2 * jax.local_device_count()))


def largest_chunk(program: Program) -> int:
    """Estimate, without compiling, how many nodes at the program's cut fit in the budget."""
    levels = program.levels[program.cut :]
    needed = _LIVE_COPIES * sum(max(_array_bytes(level.equations), default=0) for level in levels)
    local = next((d for d in program.devices if d in jax.local_devices()), jax.local_devices()[0])
    return agreed(max(1, min(memory_budget(local) // max(needed, 1), 1 << 16)))


def _array_bytes(equations: Iterable[core.JaxprEqn]) -> Iterator[int]:
    for equation in equations:
        arrays = (variable.aval for variable in equation.outvars)
        yield from (
            x.size * x.dtype.itemsize for x in arrays if isinstance(x, jax.core.ShapedArray)
        )
        for inner in core.jaxprs_in_params(equation.params):
            yield from _array_bytes(inner.eqns)
