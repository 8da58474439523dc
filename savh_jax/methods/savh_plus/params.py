"""The switches that savh-plus adds to SAVH's parameters, and the defaults that it gives them."""

import dataclasses
import math

from savh_jax.methods.method import Sizes
from savh_jax.methods.params import choice, count, default, flag, weight
from savh_jax.methods.savh import params as published
from savh_jax.records import record

__all__ = ["USUAL_XI", "SavhPlusParams", "SwitchedParams", "check_sizes"]

MAX_ANCHORS = 20_000
USUAL_XI = 0.03


@record
class SwitchedParams(published.SavhParams):
    """SAVH's parameters and the switches, each of which defaults to the published method."""

    solver: str = choice("alm", ("alm", "spectral", "contrastive"), "how the codes are found")
    weighting: str = choice("fixed", ("fixed", "learned"), "weighting of text and side information")
    hash_function: str = choice(
        "linear",
        ("linear", "kernel", "network", "auto"),
        "map from picture to code; auto is a kernel up to n_anchors rows, then a network",
    )
    encode_text: bool = flag(False, "also learn a hash function for text")
    n_anchors: int = count(
        5000, "most rows in a kernel, or that can be neighbours", minimum=2, maximum=MAX_ANCHORS
    )
    sharpness: float = weight(3.0, "the kernel is exp(−this) between typical rows", positive=True)
    vote: bool | None = flag(None, "let the anchors vote on a kernel's bits; None: as needed")
    n_hidden: int = count(1024, "hidden units of the network", maximum=16_384)
    n_epochs: int = count(30, "epochs of the network")
    learning_rate: float = weight(0.005, "first learning rate of the network", positive=True)

    @property
    def is_published(self) -> bool:
        """Whether no switch is on, so that these are settings of SAVH itself."""
        switches = self.weighting, self.hash_function, self.encode_text
        return self.solver != "contrastive" and switches == ("fixed", "linear", False)

    def neighbors_among(self, n_rows: int) -> int:
        """`k` for a graph of `n_rows`. Few rows have few true neighbours each."""
        usual = math.ceil(math.sqrt(min(n_rows, self.n_anchors) / 2))
        return min(self.n_neighbors or usual, n_rows - 1)


@record
class SavhPlusParams(SwitchedParams):
    """The same parameters, with the defaults that retrieve best."""

    n_neighbors: int = count(None, "k: neighbours of a row; None is √(n/2)", maximum=1000)
    eta: float = default(SwitchedParams, "eta", 2.5)
    xi: float = default(SwitchedParams, "xi", USUAL_XI)
    n_iterations: int = default(SwitchedParams, "n_iterations", 30)
    rotation: str = default(SwitchedParams, "rotation", "itq")
    solver: str = default(SwitchedParams, "solver", "contrastive")
    weighting: str = default(SwitchedParams, "weighting", "learned")
    hash_function: str = default(SwitchedParams, "hash_function", "auto")
    encode_text: bool = default(SwitchedParams, "encode_text", True)
    sharpness: float = default(SwitchedParams, "sharpness", 2.0)
    n_hidden: int = default(SwitchedParams, "n_hidden", 768)
    n_epochs: int = count(None, "epochs of the network; None is about 1,500 steps")


def check_sizes(params: SwitchedParams, sizes: Sizes) -> None:
    """Refuse settings that do not go together, or that the training rows cannot support."""
    if params.history and params.solver == "spectral":
        raise ValueError("history=True records a solver's steps, and solver='spectral' takes none")
    if params.solver != "contrastive":
        n_neighbors = params.n_neighbors or params.neighbors_among(sizes.n_rows)
        published.check_sizes(dataclasses.replace(params, n_neighbors=n_neighbors), sizes)
    elif params.certify:
        raise ValueError("certify=True needs solver='alm': this solver has no exact optimum")
    elif params.graph == "fused":
        raise ValueError(
            "graph='fused' needs solver='alm' or 'spectral': this solver builds its own graph"
        )
