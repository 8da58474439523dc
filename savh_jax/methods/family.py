"""SAVH and savh-plus as methods. For ablations, each takes the other's parameters."""

import functools
from typing import Any

from savh_jax.methods.method import Method
from savh_jax.methods.model import Fitted
from savh_jax.methods.savh import algorithm as published
from savh_jax.methods.savh_plus import algorithm as plus
from savh_jax.methods.savh_plus.params import SavhPlusParams, SwitchedParams, check_sizes

__all__ = ["SAVH", "SAVH_PLUS"]


@functools.wraps(published.learn)
def _learn(params: SwitchedParams, *inputs: Any, **side: Any) -> Fitted:
    return (published if params.is_published else plus).learn(params, *inputs, **side)


def _has_gradient(params: SwitchedParams) -> bool:
    return params.is_published and params.graph == "visual"


SAVH = Method(
    name="savh",
    summary="semantic-assisted visual hashing, as published (Zhu et al., 2017)",
    params=SwitchedParams,
    learn=_learn,
    check=check_sizes,
    differentiable=_has_gradient,
    search_space=(("xi", (0.01, 0.1, 1.0, 10.0, 100.0)),),
)

SAVH_PLUS = Method(
    name="savh-plus",
    summary="SAVH with weighed text, and codes that hold at every depth; needs no tuning",
    params=SavhPlusParams,
    learn=plus.learn,
    check=check_sizes,
    encodes_text=True,
    revision=2,
)
