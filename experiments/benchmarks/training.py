"""SGEH's training steps against the same network, batch, loss and optimiser in PyTorch.

    pip install torch
    python -m experiments.benchmarks.training

PyTorch gets its fused optimisers, and batches that are drawn before the clock starts. Both sides
start from the same weights, and their losses are compared first. The features and the graph are
random, since a step's cost does not depend on their values.
"""

import contextlib
from collections.abc import Callable
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import torch
from torch.nn import functional

from experiments.benchmarks.timing import compare, print_table
from savh_jax.compilation import jit
from savh_jax.graphs.fusion import Fusion
from savh_jax.methods.deep import sgeh
from savh_jax.training import trainer
from savh_jax.training.pairs import Pairs

PUBLISHED: dict[str, Any] = {
    "networks": "shallow",
    "n_hidden": 4096,
    "batch_size": 16,
    "optimizer": "sgd",
    "learning_rate": 0.01,
    "weight_decay": 5e-4,
    "center_target": False,
}
CASES = [  # name, rows, picture and text features, settings
    ("Wiki, default", 4096, 128, 10, {}),
    ("Corel5k, default", 4096, 384, 374, {}),
    ("Wiki, published", 1024, 128, 10, PUBLISHED),
    ("Corel5k, published", 1024, 384, 374, PUBLISHED),
    ("authors' features, published", 1024, 4096, 512, PUBLISHED),
]


def torch_network(network: Any, dropout: bool) -> torch.nn.Sequential:
    """A copy of one of our networks."""
    layers: list[torch.nn.Module] = []
    for weights, bias in zip(*vars(network.to_encoder()).values(), strict=True):
        if layers:
            layers += [torch.nn.ReLU(inplace=True), *[torch.nn.Dropout(0.5)] * dropout]
        layers.append(linear := torch.nn.Linear(*weights.shape))
        linear.load_state_dict({"weight": as_tensor(weights.T), "bias": as_tensor(bias)})
    return torch.nn.Sequential(*layers)


def as_tensor(array: Any) -> torch.Tensor:
    return torch.from_numpy(np.array(array))


def torch_loss(params: sgeh.SgehParams, networks: list, features: list, edges: tuple) -> Any:
    """SGEH's loss in its first epoch."""
    rows, places = torch.unique(torch.cat(edges[:2]), return_inverse=True)
    n, inputs = len(rows), [x[rows] for x in features]
    with torch.no_grad():
        sparse = 2 * torch.eye(n) - 1
        sparse[places.chunk(2)] = 1 - 2 * edges[2]
        image, text = (2 * x @ x.T - 1 for x in map(functional.normalize, inputs))
        dense = params.beta * image + (1 - params.beta) * text
        target = params.mu * (params.gamma * sparse + (1 - params.gamma) * dense)
        if params.center_target:
            target -= (target.sum() - target.trace()) / (n * (n - 1))
    image, text = (
        functional.normalize(torch.tanh(network(x)))
        for network, x in zip(networks, inputs, strict=True)
    )
    within = sum(functional.mse_loss(x @ x.T, target) for x in (image, text))
    return functional.mse_loss(image @ text.T, target) + params.kappa * within


def torch_epoch(params: sgeh.SgehParams, towers: Any, pairs: Pairs, edges: Any) -> Callable:
    """Return a function that trains on these batches, and gives their losses."""
    networks = [torch_network(towers[name], params.networks == "dropout") for name in Pairs._fields]
    weights = [weight for network in networks for weight in network.parameters()]
    options: Any = {"lr": params.learning_rate, "weight_decay": params.weight_decay, "fused": True}
    optimizer = (
        torch.optim.SGD(weights, momentum=params.momentum, **options)
        if params.optimizer == "sgd"
        else torch.optim.Adam(weights, **options)
    )
    features = list(map(as_tensor, pairs))
    batches = list(zip(*map(as_tensor, edges), strict=True))

    def epoch() -> float:
        total = 0.0
        for batch in batches:
            optimizer.zero_grad()
            loss = torch_loss(params, networks, features, batch)
            loss.backward()
            optimizer.step()
            total += loss.item()
        return total / len(batches)

    return epoch


def sgeh_recipe(params: sgeh.SgehParams, pairs: Pairs, graph: Fusion) -> trainer.Recipe:
    """What SGEH gives the trainer, with `graph` in place of the one that it would fuse."""
    with (
        mock.patch.object(sgeh, "fuse_graphs", return_value=graph),
        mock.patch.object(trainer, "init", side_effect=InterruptedError) as init,
        contextlib.suppress(InterruptedError),
    ):
        sgeh.learn(params, *pairs)
    return init.call_args.args[0]


@jit
def our_epoch(params: Any, pairs: Pairs, graph: Fusion, state: trainer.State) -> Any:
    return trainer.step(sgeh_recipe(params, pairs, graph), state)


def measure(name: str, n_rows: int, n_image: int, n_text: int, settings: dict) -> dict[str, Any]:
    generator = np.random.default_rng(0)
    pairs = Pairs(*(jnp.array(generator.normal(size=(n_rows, d))) for d in (n_image, n_text)))
    ids = (np.arange(n_rows)[:, None] + generator.integers(1, n_rows, (n_rows, 30))) % n_rows
    graph = Fusion(jnp.full(ids.shape, 1 / 30), jnp.array(ids), *[jnp.zeros(())] * 4)
    params = sgeh.SgehParams(n_bits=32, preprocess="none", **settings)
    recipe = sgeh_recipe(params, pairs, graph)
    state = jax.jit(lambda: trainer.init(recipe, params.key()))()
    batches = jax.jit(recipe.batches)(params.key())
    traced = jax.device_put(params)

    rivals = {
        "ours": lambda: our_epoch(traced, pairs, graph, state)[1].loss,
        "PyTorch": torch_epoch(params, state.network, pairs, batches),
    }
    ours, theirs = (float(epoch()) for epoch in rivals.values())
    if not np.isclose(ours, theirs, rtol=0.02):  # the batches and the dropout differ
        raise RuntimeError(f"{name}: the first epoch's losses differ: {ours} and {theirs}")
    times = compare(rivals, repeats=7)
    per_step = {who: 1000 * time.median / len(batches.sources) for who, time in times.items()}
    return {
        "case": name,
        "features": f"{n_image} + {n_text}",
        "hidden": params.n_hidden,
        "edges": params.batch_size // 2,
        **{f"{who}, ms a step": time for who, time in per_step.items()},
        "ratio": per_step["PyTorch"] / per_step["ours"],
    }


def main() -> None:
    rows = [measure(*case) for case in CASES]
    print_table(f"SGEH's training step, against PyTorch {torch.__version__}", rows)


if __name__ == "__main__":
    main()
