"""Telling one program from another, so that a saved result is reused only by its own code."""

import functools
import hashlib
import re
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.extend import core

from savh_jax.hosts import to_host
from savh_jax.tracing.trace import is_variable

__all__ = ["fingerprint"]


def fingerprint(*things: Any) -> int:
    """64 bits that change with any operation, constant or shape of some jaxprs, in any process.

    Arrays and plain values may stand beside the jaxprs.
    """

    @functools.cache
    def digest(jaxpr: core.Jaxpr) -> str:
        numbers: dict[core.Var, int] = {}

        def atom(one: Any) -> str:
            value = numbers.setdefault(one, len(numbers)) if is_variable(one) else [*parts(one.val)]
            return f"{value}{one.aval}"

        words = list(map(atom, [*jaxpr.constvars, *jaxpr.invars]))
        for equation in jaxpr.eqns:
            settings = {key: value for key, value in equation.params.items() if key != "name"}
            words += [equation.primitive.name, *parts(settings)]
            words += map(atom, [*equation.invars, *equation.outvars])
        return _sha256(" ".join([*words, *map(atom, jaxpr.outvars)]).encode())

    def parts(tree: Any) -> Iterator[str]:
        for leaf in jax.tree.leaves(tree):
            if isinstance(leaf, core.ClosedJaxpr | core.Jaxpr):
                yield digest(getattr(leaf, "jaxpr", leaf))
                yield from parts(getattr(leaf, "consts", ()))
            elif not callable(leaf):  # a rule for differentiation or batching changes no result
                is_array = hasattr(leaf, "__array__")
                text = np.asarray(to_host(leaf)).tobytes() if is_array else repr(leaf).encode()
                yield _sha256(text if is_array else re.sub(rb" at (0x\w+|\S+:\d+)", b"", text))

    return int(_sha256(" ".join(parts(things)).encode())[:16], 16)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
