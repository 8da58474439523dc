"""k-means."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from savh_jax.linalg.basics import dot, safe_inverse, squared_distances

__all__ = ["kmeans"]


def kmeans(
    points: Float[Array, "n d"], n_clusters: int, key: PRNGKeyArray, n_iterations: int = 10
) -> Float[Array, "n_clusters d"]:
    """Return cluster centres, by Lloyd's algorithm from a k-means++ start.

    With fewer distinct points than clusters, some centres repeat. An empty cluster stays in place.
    """
    offset = points.mean(axis=0, keepdims=True)
    points = points - offset

    def lloyd(centres: Array, _: None) -> tuple[Array, None]:
        nearest = squared_distances(points, centres).argmin(axis=1)
        members = jax.nn.one_hot(nearest, n_clusters, dtype=points.dtype)
        counts = members.sum(axis=0)[:, None]
        return jnp.where(counts > 0, dot(members.T, points) * safe_inverse(counts), centres), None

    centres, _ = lax.scan(lloyd, _spread_out(points, n_clusters, key), length=n_iterations)
    return centres + offset


def _spread_out(points: Float[Array, "n d"], count: int, key: PRNGKeyArray) -> Array:
    """Draw points, each with odds equal to its squared distance from those already drawn."""
    lengths = jnp.sum(points**2, axis=1)
    limits = jnp.finfo(points.dtype)

    def draw(distances: Array, key: PRNGKeyArray) -> tuple[Array, Array]:
        odds = jnp.log(jnp.maximum(distances, limits.tiny))
        chosen = jnp.argmax(odds + jax.random.gumbel(key, odds.shape, jnp.float32))
        to_chosen = lengths + lengths[chosen] - 2 * dot(points, points[chosen])
        return jnp.minimum(distances, to_chosen), chosen

    _, chosen = lax.scan(draw, jnp.full_like(lengths, limits.max), jax.random.split(key, count))
    return points[chosen]
