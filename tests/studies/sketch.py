"""A method that compiles quickly, and whose codes depend on its seed, its weights and the text."""

import jax
import jax.numpy as jnp

import savh_jax as savh


@savh.record
class SketchParams(savh.Params):
    lam: float = savh.weight(1.0, "weight of the text")
    xi: float = savh.weight(1.0, "weight of random directions")
    alpha: float = savh.weight(0.0, "the threshold")


def learn(params, image, text):
    joined = image if text is None else jnp.hstack([image, params.lam * text])
    mix = jax.random.normal(params.key(), (joined.shape[1], params.n_bits))
    noise = jax.random.normal(params.key(1), (image.shape[1], params.n_bits))
    weights = image.T @ joined @ mix + params.xi * noise
    return savh.Fitted(
        {"image": savh.LinearEncoder(weights, jnp.full(params.n_bits, params.alpha))}
    )


def check(params, sizes):
    if params.n_bits > sizes.n_rows:
        raise ValueError("n_bits is above the number of rows")


SKETCH = savh.Method(name="sketch", params=SketchParams, learn=learn, check=check, text="optional")
