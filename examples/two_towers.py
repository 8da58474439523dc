"""A Flax network for pictures and one for text, trained so that a pair gets the same code."""

import jax.numpy as jnp
import optax
from flax import nnx

import savh_jax as savh


@savh.record
class Params(savh.Params):
    temperature: float = savh.weight(0.2, "softness of the contrastive loss", positive=True)
    n_epochs: int = savh.count(20, "passes over the training pairs")


def learn(params, image, text):
    def tower(width, rngs):
        first, last = nnx.Linear(width, 128, rngs=rngs), nnx.Linear(128, params.n_bits, rngs=rngs)
        return nnx.Sequential(first, nnx.gelu, last, jnp.tanh)

    def loss(towers, rows, context):
        agreement = towers["image"](image[rows]) @ towers["text"](text[rows]).T / params.n_bits
        return -nnx.log_softmax(agreement / params.temperature).diagonal().mean()

    rngs, options = nnx.Rngs(params.key(0)), {"key": params.key(1), "n_epochs": params.n_epochs}
    towers = {"image": tower(image.shape[1], rngs), "text": tower(text.shape[1], rngs)}
    towers, history = savh.train(towers, loss, optax.adam(0.01), len(image), **options)
    return savh.Fitted(towers, {"history": history})


TOWERS = savh.Method(name="towers", params=Params, learn=learn, text="required", encodes_text=True)

if __name__ == "__main__":
    data = savh.load_dataset("emoji")
    split = savh.make_split(data, n_queries=300)
    print(savh.sweep(data, split, {"temperature": [0.1, 0.3]}, method=TOWERS).scores["map"])
    savh.save(savh.fit_split(data, split, method=TOWERS), "two-towers-model")
    model = savh.load("two-towers-model", method=TOWERS)  # the networks are this file's code
    print(savh.score(model, data, split, task="text-to-image")["map"])
