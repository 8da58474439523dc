"""SAVH's entry in the table of methods."""

from savh_jax.methods.method import Method
from savh_jax.methods.savh.hashing import hashing_stages
from savh_jax.methods.savh.params import SavhParams, check_sizes
from savh_jax.methods.savh.solving import solving_stages

__all__ = ["SAVH"]

SAVH = Method(
    name="savh",
    summary="semantic-assisted visual hashing, as published (Zhu et al., 2017)",
    params=SavhParams,
    stages=lambda params: solving_stages(params) + hashing_stages(params),
    check=check_sizes,
    text="optional",
    search_space=(("xi", (0.01, 0.1, 1.0, 10.0, 100.0)),),
)
