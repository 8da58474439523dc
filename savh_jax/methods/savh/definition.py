"""SAVH and savh-plus in the table of methods: the same stages, with different defaults."""

from savh_jax.methods.method import Method
from savh_jax.methods.savh.hashing import hashing_stages, targets, text_kernel
from savh_jax.methods.savh.joining import joining_stages
from savh_jax.methods.savh.params import SavhParams, SavhPlusParams, check_sizes
from savh_jax.methods.savh.refining import refining_stages
from savh_jax.methods.savh.solving import solving_stages
from savh_jax.methods.stages import Stage

__all__ = ["SAVH", "SAVH_PLUS"]


def _stages(params: SavhParams) -> list[Stage]:
    contrastive = params.solver == "contrastive"
    solver = refining_stages() if contrastive else [*solving_stages(params), targets]
    # The text is often the largest array. With its kernel first, a fit can free it early.
    return [text_kernel, *joining_stages(params), *solver, *hashing_stages(params)]


SAVH = Method(
    name="savh",
    summary="semantic-assisted visual hashing, as published (Zhu et al., 2017)",
    params=SavhParams,
    stages=_stages,
    check=check_sizes,
    text="optional",
    takes_side=True,
    search_space=(("xi", (0.01, 0.1, 1.0, 10.0, 100.0)),),
)

SAVH_PLUS = Method(
    name="savh-plus",
    summary="SAVH with weighed text, contrastive codes and a kernel hash function; needs no tuning",
    params=SavhPlusParams,
    stages=_stages,
    check=check_sizes,
    text="optional",
    takes_side=True,
    encodes_text=True,
)
