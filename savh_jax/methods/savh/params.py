"""The parameters of SAVH, and the sizes that they allow."""

from savh_jax.methods.method import Sizes
from savh_jax.methods.params import Params, choice, count, flag, weight
from savh_jax.methods.savh.alm import DEFAULT_RHO
from savh_jax.records import record

__all__ = ["SavhParams", "check_sizes"]

MAX_GRAPH_ROWS = 250_000
MAX_DENSE_ROWS = 30_000


@record
class SavhParams(Params):
    """The parameters of the published method. The symbols are the paper's."""

    n_neighbors: int = count(7, "k: neighbours of a row in the graph", maximum=1000)
    eta: float = weight(1.5, "η: weight of the text in the factorisation")
    lam: float = weight(0.01, "λ: weight of the graph terms")
    alpha: float = weight(1.0, "α: weight of the topics beside the graph of neighbours")
    xi: float = weight(1.0, "ξ: ridge penalty of the hash function")
    mu: float | None = weight(None, "μ: the ALM's first penalty; None is safe", positive=True)
    rho: float = weight(DEFAULT_RHO, "ρ: growth of μ at each step", minimum=1.0)
    n_iterations: int = count(200, "steps of the solver", minimum=0)
    solver: str = choice("alm", ("alm", "spectral"), "how the codes are found")
    laplacian: str = choice("auto", ("auto", "dense", "sparse"), "storage of the visual graph")
    rotation: str = choice("random", ("random", "itq", "none"), "rotation of the relaxed codes")
    history: bool = flag(False, "record the objectives at each step of the solver")
    certify: bool = flag(False, "also find the exact optimum, and report how near the ALM came")
    graph: str = choice("visual", ("visual", "fused"), "the paper's graph of pictures, or SGEH's")
    n_clusters: int = count(10, "parts that the fused graph should fall into")


def check_sizes(params: SavhParams, sizes: Sizes) -> None:
    """Refuse settings that the number of training rows cannot support."""
    n = sizes.n_rows
    if params.n_bits > n:
        raise ValueError(
            f"n_bits is {params.n_bits:,}, but uncorrelated bits need at least as many training "
            f"rows, and there are {n:,}"
        )
    if params.n_neighbors >= n:
        raise ValueError(
            f"n_neighbors is {params.n_neighbors:,}, but each of the {n:,} training rows has only "
            f"{n - 1:,} others"
        )
    needed = max(params.n_neighbors + 2, 2 * params.n_clusters)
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
