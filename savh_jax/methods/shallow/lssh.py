"""Latent semantic sparse hashing.

Pictures `Z = unit(X P)`, along their principal axes `P`, have sparse codes `S`; text `T̃ = unit(T)`
has latent codes `V`; and a map `R` joins the two:

    minimise  ‖Z − S B‖² + μ ‖T̃ − V U‖² + γ ‖V − S R‖² + an ℓ₁ penalty on S

with every row of `B`, `U` and `R` no longer than 1. A picture's projection is its sparse code times
`R`, so encoding solves a lasso for each. As in the authors' code, the penalty is relative to each
row and the lasso stops after 30 steps, so the objective need not fall at every round, and at most
10,000 rows are used.

Departures: dictionaries are updated an atom at a time, not through the Lagrange dual; the lasso has
a fixed step, not a line search; and database codes come from the picture alone, not from both
views.

Zhou, Ding and Guo, "Latent semantic sparse hashing for cross-modal similarity search", SIGIR 2014.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from savh_jax.encoders.linear import factor_ridge, mean_threshold
from savh_jax.encoders.sparse_coding import SparseCodeEncoder, lasso, step_size, update_dictionaries
from savh_jax.linalg.basics import gaussian, unit_rows
from savh_jax.linalg.centering import center
from savh_jax.linalg.principal import principal_axes
from savh_jax.linalg.rows import sample_rows
from savh_jax.methods.limits import uninformative
from savh_jax.methods.method import Method
from savh_jax.methods.model import Encoder, Fitted
from savh_jax.methods.params import Params, count, weight
from savh_jax.records import record

__all__ = ["LSSH", "LsshParams"]

_MAX_ROWS = 10_000


@record
class LsshParams(Params):
    mu: float = weight(0.5, "μ: weight of the text", minimum=1e-6, maximum=1e6)
    gamma: float = weight(1.0, "γ: weight of the views' agreement", minimum=1e-6, maximum=1e6)
    sparsity: float = weight(0.2, "ρ: ℓ₁ penalty, where 1 would empty every code", maximum=0.99)
    n_atoms: int = count(512, "rows of the pictures' dictionary", maximum=16_384)
    n_components: int = count(64, "p: principal axes of the pictures")
    n_iterations: int = count(20, "rounds of updates")


def learn(params: LsshParams, image: Array, text: Array) -> Fitted:
    mean, axes, coordinates = principal_axes(image, params.n_components)
    text_mean, text = center(text, words=True)
    chosen = sample_rows(len(text), _MAX_ROWS)
    image, text = unit_rows(coordinates[chosen]), unit_rows(text[chosen])
    penalty, root = params.gamma / params.mu, jnp.sqrt(params.gamma)

    def sparse_codes(rows: Array, atoms: Array) -> Array:
        return lasso(rows, atoms, params.sparsity, step_size(atoms))

    def text_map(topics: Array) -> Float[Array, "e n_bits"]:
        """`Uᵀ (U Uᵀ + (γ/μ) I)⁻¹`."""
        return factor_ridge(topics).solve(jnp.eye(len(topics), dtype=topics.dtype), penalty)

    def step(state: tuple, _: None) -> tuple[tuple, Array]:
        codes, atoms, bridge, topics = state  # S, B, R and U
        guess, to_latent = codes @ bridge, text_map(topics)
        latent = guess + text @ to_latent - guess @ (topics @ to_latent)
        (topics,) = update_dictionaries(latent, [text], [topics])
        codes = sparse_codes(jnp.hstack([image, root * latent]), jnp.hstack([atoms, root * bridge]))
        atoms, bridge = update_dictionaries(codes, [image, latent], [atoms, bridge])
        misfit = (
            jnp.sum((image - codes @ atoms) ** 2)
            + params.mu * jnp.sum((text - latent @ topics) ** 2)
            + params.gamma * jnp.sum((latent - codes @ bridge) ** 2)
        )
        return (codes, atoms, bridge, topics), misfit

    noise = gaussian(params.key(0), (params.n_atoms, image.shape[1] + params.n_bits), image.dtype)
    atoms, bridge = jnp.split(noise, [image.shape[1]], axis=1)
    topics = gaussian(params.key(1), (params.n_bits, text.shape[1]), image.dtype)
    start = sparse_codes(image, atoms), atoms, bridge, topics
    (_, atoms, bridge, topics), history = lax.scan(step, start, length=params.n_iterations)

    sparsity = jnp.asarray(params.sparsity, image.dtype)
    encoders: dict[str, Encoder] = {
        "image": SparseCodeEncoder(mean, axes, atoms, sparsity, step_size(atoms), bridge),
        "text": mean_threshold(text_map(topics), text_mean),
    }
    return Fitted(encoders, {"history": history}, uninformative(image, text))


LSSH = Method(
    name="lssh",
    summary="latent semantic sparse hashing (Zhou et al., 2014)",
    params=LsshParams,
    learn=learn,
    text="required",
    encodes_text=True,
    search_space=(("sparsity", (0.05, 0.1, 0.2, 0.5, 0.8)),),
)
