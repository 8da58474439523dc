"""Sparse coding and dictionary learning, for LSSH. An atom is a row of its dictionary."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from savh_jax.linalg import lapack
from savh_jax.linalg.basics import Scalar, dot, safe_inverse

__all__ = ["lasso", "step_size", "update_dictionaries"]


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
    times = [1.0]
    for _ in range(n_steps):
        times.append((1 + (1 + 4 * times[-1] ** 2) ** 0.5) / 2)
    momenta = (np.array(times[:-1]) - 1) / np.array(times[1:])

    def descend(pair: tuple[Array, Array], momentum: Array) -> tuple[tuple[Array, Array], None]:
        before, ahead = pair
        moved = ahead + dot(step * (rows - dot(ahead, atoms)), atoms.T)
        codes = moved - jnp.clip(moved, -threshold, threshold)
        return (codes, codes + momentum * (codes - before)), None

    zeros = jnp.zeros_like(overlaps)
    return lax.scan(descend, (zeros, zeros), momenta.astype(rows.dtype))[0][0]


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

    def one_atom(turn: Array, atoms: Array) -> Array:
        j = turn % len(gram)
        pull = pulls[j] - dot(gram[j], atoms) + gram[j, j] * atoms[j]
        parts = jnp.split(pull, edges)
        parts = [p * safe_inverse(jnp.maximum(gram[j, j], jnp.linalg.norm(p))) for p in parts]
        return atoms.at[j].set(jnp.concatenate(parts))

    atoms = lax.fori_loop(0, n_passes * len(gram), one_atom, jnp.hstack(dictionaries))
    return jnp.split(atoms, edges, axis=1)
