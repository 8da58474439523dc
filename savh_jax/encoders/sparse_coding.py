"""Sparse codes as a hash function, and dictionary learning. An atom is a row of its dictionary."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from savh_jax.linalg import lapack, nesterov
from savh_jax.linalg.basics import Scalar, dot, safe_inverse, unit_rows
from savh_jax.records import record, stored

__all__ = ["SparseCodeEncoder", "lasso", "step_size", "update_dictionaries"]


@stored("sparse-code")
@record
class SparseCodeEncoder:
    """`lasso(unit((features − mean) @ axes), atoms) @ weights`."""

    mean: Float[Array, " d"]
    axes: Float[Array, "d p"]
    atoms: Float[Array, "m p"]
    sparsity: Float[Array, ""]
    step: Float[Array, ""]
    weights: Float[Array, "m n_bits"]

    def __call__(self, features: Float[Array, "n d"]) -> Float[Array, "n n_bits"]:
        rows = unit_rows(dot(features - self.mean[None, :], self.axes))
        return dot(lasso(rows, self.atoms, self.sparsity, self.step), self.weights)


def step_size(atoms: Float[Array, "m p"]) -> Float[Array, ""]:
    """`1 / ‖atoms‖₂²`, the longest safe gradient step of the lasso."""
    return safe_inverse(lapack.eigh(dot(atoms.T, atoms))[0][-1])


def lasso(
    rows: Float[Array, "n p"],
    atoms: Float[Array, "m p"],
    sparsity: Scalar,
    step: Scalar,
    n_steps: int = 30,
) -> Float[Array, "n m"]:
    """Minimise `½ ‖z − s D‖² + sparsity · ‖z Dᵀ‖∞ ‖s‖₁` for each row `z`, by FISTA from zero."""
    overlaps = dot(rows, atoms.T)
    threshold = step * sparsity * jnp.abs(overlaps).max(axis=1, keepdims=True)

    def descend(_: Array, state: nesterov.State) -> nesterov.State:
        moved = state.ahead + dot(step * (rows - dot(state.ahead, atoms)), atoms.T)
        return nesterov.step(state, moved - jnp.clip(moved, -threshold, threshold))

    return lax.fori_loop(0, n_steps, descend, nesterov.init(jnp.zeros_like(overlaps))).point


def update_dictionaries(
    codes: Float[Array, "n m"],
    targets: Sequence[Float[Array, "n _"]],
    dictionaries: Sequence[Float[Array, "m _"]],
    n_passes: int = 3,
) -> list[Float[Array, "m _"]]:
    """Lower `‖target − codes @ dictionary‖²` for each pair, keeping every atom's length within 1.

    Each atom in turn goes to its exact optimum. One that no row uses becomes zero.
    """
    gram, pulls = dot(codes.T, codes), dot(codes.T, jnp.hstack(targets))
    edges = np.cumsum([target.shape[1] for target in targets])[:-1]

    def one_atom(count: Array, atoms: Array) -> Array:
        j = count % len(gram)
        pull = pulls[j] - dot(gram[j], atoms) + gram[j, j] * atoms[j]
        parts = jnp.split(pull, edges)
        parts = [p * safe_inverse(jnp.maximum(gram[j, j], jnp.linalg.norm(p))) for p in parts]
        return atoms.at[j].set(jnp.concatenate(parts))

    atoms = lax.fori_loop(0, n_passes * len(gram), one_atom, jnp.hstack(dictionaries))
    return jnp.split(atoms, edges, axis=1)
