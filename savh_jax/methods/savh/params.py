"""The parameters of SAVH and savh-plus, and the sizes that they allow."""

import math

from savh_jax.methods.method import Sizes
from savh_jax.methods.params import Params, choice, count, default, flag, weight
from savh_jax.methods.savh.alm import DEFAULT_RHO
from savh_jax.records import record

__all__ = ["SavhParams", "SavhPlusParams", "check_sizes"]

MAX_GRAPH_ROWS = 250_000
MAX_DENSE_ROWS = 30_000
MAX_ANCHORS = 20_000


@record
class SavhParams(Params):
    """The symbols are the paper's."""

    n_neighbors: int | None = count(7, "k: neighbours of a row in the graph", maximum=1000)
    eta: float = weight(1.5, "η: weight of the text in the factorisation")
    lam: float = weight(0.01, "λ: weight of the graph terms")
    alpha: float = weight(1.0, "α: weight of the topic hypergraph beside the visual graph")
    xi: float = weight(1.0, "ξ: ridge penalty of the hash function")
    mu: float | None = weight(None, "μ: the ALM's first penalty; None is safe", positive=True)
    rho: float = weight(DEFAULT_RHO, "ρ: growth of μ at each step", minimum=1.0)
    n_iterations: int = count(200, "steps of the ALM or the contrastive solver", minimum=0)
    solver: str = choice("alm", ("alm", "spectral", "contrastive"), "how the codes are found")
    laplacian: str = choice("auto", ("auto", "dense", "sparse"), "storage of the visual graph")
    rotation: str = choice("random", ("random", "itq", "none"), "rotation of the relaxed codes")
    history: bool = flag(False, "record the objectives and residuals at each step of the ALM")
    certify: bool = flag(False, "also find the exact optimum, and report how near the ALM came")
    graph: str = choice("visual", ("visual", "fused"), "the paper's graph of pictures, or SGEH's")
    n_clusters: int = count(10, "parts that the fused graph should fall into")
    weighting: str = choice("fixed", ("fixed", "learned"), "weighting of text and side information")
    hash_function: str = choice(
        "linear", ("linear", "kernel", "network"), "map from picture to code"
    )
    encode_text: bool = flag(False, "also learn a kernel hash function for text")
    n_anchors: int = count(
        5000, "most rows in a kernel or the contrastive graph", minimum=2, maximum=MAX_ANCHORS
    )
    sharpness: float = weight(3.0, "the kernel is exp(−this) between typical rows", positive=True)
    vote: bool | None = flag(None, "let the anchors vote on a kernel's bits; None: below 64 bits")
    n_hidden: int = count(1024, "hidden units of the network", maximum=16_384)
    n_epochs: int = count(30, "epochs of the network")
    learning_rate: float = weight(0.005, "first learning rate of the network", positive=True)

    def neighbors_among(self, n_rows: int) -> int:
        """`k` for a graph of `n_rows`. Few rows have few true neighbours each."""
        usual = math.ceil(math.sqrt(min(n_rows, self.n_anchors) / 2))
        return min(self.n_neighbors or usual, n_rows - 1)


@record
class SavhPlusParams(SavhParams):
    """The same parameters, with the defaults that retrieve best."""

    n_neighbors: int | None = count(None, "k: neighbours of a row; None is √(n/2)", maximum=1000)
    xi: float = default(SavhParams, "xi", 0.05)
    n_iterations: int = default(SavhParams, "n_iterations", 40)
    solver: str = default(SavhParams, "solver", "contrastive")
    weighting: str = default(SavhParams, "weighting", "learned")
    hash_function: str = default(SavhParams, "hash_function", "kernel")
    encode_text: bool = default(SavhParams, "encode_text", True)


def check_sizes(params: SavhParams, sizes: Sizes) -> None:
    """Refuse settings that the number of training rows cannot support."""
    if params.history and params.solver != "alm":
        raise ValueError("history=True records the steps of solver='alm', and no other")
    if params.solver == "contrastive":
        if params.certify:
            raise ValueError("certify=True needs solver='alm': this solver has no exact optimum")
        if params.graph == "fused":
            raise ValueError(
                "graph='fused' needs solver='alm' or 'spectral': this solver builds its own graph"
            )
        return
    n = sizes.n_rows
    if params.n_bits > n:
        raise ValueError(
            f"n_bits is {params.n_bits:,}, but uncorrelated bits need at least as many training "
            f"rows, and there are {n:,}"
        )
    if params.n_neighbors is not None and params.n_neighbors >= n:
        raise ValueError(
            f"n_neighbors is {params.n_neighbors:,}, but each of the {n:,} training rows has only "
            f"{n - 1:,} others"
        )
    needed = max(params.neighbors_among(n) + 2, 2 * params.n_clusters)
    if params.graph == "fused" and n < needed:
        raise ValueError(
            f"graph='fused' needs {needed:,} training rows for these n_neighbors and n_clusters, "
            f"and there are {n:,}"
        )
    if n > MAX_GRAPH_ROWS:
        raise ValueError(
            f"the visual graph compares all pairs of rows, and takes at most {MAX_GRAPH_ROWS:,}; "
            f"there are {n:,}, so train on a sample"
        )
    if params.laplacian == "dense" and n > MAX_DENSE_ROWS:
        raise ValueError(
            f"laplacian='dense' takes at most {MAX_DENSE_ROWS:,} rows, and there are {n:,}; "
            "use laplacian='sparse'"
        )
