"""Choosing how many grid points a device can work on at once."""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.extend
import psutil

from savh_jax.hosts import agreed
from savh_jax.methods.params import Params
from savh_jax.sweeps.arrays import SweepData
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


def largest_chunk(program: Program, params: Params, data: SweepData) -> int:
    """Estimate, without compiling, how many nodes at the program's cut fit in the budget."""
    results: Any = {"data": data, "split": 0}
    needed = 0
    for depth in range(len(program.levels)):
        trace = jax.make_jaxpr(functools.partial(program.complete, depth), return_shape=True)
        jaxpr, results = trace(params, results)
        if depth >= program.cut:
            needed += _LIVE_COPIES * max(_intermediate_bytes(jaxpr.jaxpr), default=0)
    local = next((d for d in program.devices if d in jax.local_devices()), jax.local_devices()[0])
    return agreed(max(1, min(memory_budget(local) // max(needed, 1), 1 << 16)))


def _intermediate_bytes(jaxpr: Any) -> Iterator[int]:
    for equation in jaxpr.eqns:
        for variable in equation.outvars:
            yield variable.aval.size * variable.aval.dtype.itemsize
        for inner in jax.tree.leaves(list(equation.params.values())):
            if isinstance(inner, jax.extend.core.Jaxpr | jax.extend.core.ClosedJaxpr):
                yield from _intermediate_bytes(inner)
