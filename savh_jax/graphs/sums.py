"""A weighted sum of Laplacians, as an operator: for a method with a graph term of its own."""

from jaxtyping import Array, Float

from savh_jax.graphs.laplacian import Laplacian
from savh_jax.linalg.basics import Scalar
from savh_jax.records import record

__all__ = ["LaplacianSum", "add_laplacians"]


@record
class LaplacianSum:
    """`first + weight · second`. Each keeps its own storage."""

    first: "Laplacian | LaplacianSum"
    second: "Laplacian | LaplacianSum"
    weight: Scalar

    @property
    def norm_bound(self) -> Float[Array, ""]:
        return self.first.norm_bound + self.weight * self.second.norm_bound

    def __matmul__(self, columns: Float[Array, "n k"]) -> Float[Array, "n k"]:
        return self.first @ columns + self.weight * (self.second @ columns)

    def to_dense(self) -> Float[Array, "n n"]:
        return self.first.to_dense() + self.weight * self.second.to_dense()


def add_laplacians(
    first: Laplacian | LaplacianSum, second: Laplacian | LaplacianSum, weight: Scalar = 1.0
) -> LaplacianSum:
    """Return `first + weight · second`, for a `weight` of at least 0."""
    return LaplacianSum(first, second, weight)
