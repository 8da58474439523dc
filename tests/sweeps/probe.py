"""A toy method that compiles quickly and counts the runs of its parts, to test the machinery."""

import collections

import jax
import jax.numpy as jnp

import savh_jax as savh

RUNS = collections.Counter()


@savh.record
class ProbeParams(savh.Params):
    early: float = savh.weight(1.0, "read before the loop")
    rate: float | None = savh.weight(None, "read by the loop")
    late: float = savh.weight(1.0, "read after the loop")
    unused: float = savh.weight(1.0, "read by nothing that counts")
    n_steps: int = savh.count(2, "steps of the loop", minimum=0)
    counted: bool = savh.flag(False, "count each part's runs")


def learn(params, image, text):
    def note(name, value):
        if params.counted:
            jax.debug.callback(lambda _: RUNS.update([name]), value)

    def step(state):
        note("step", params.rate)
        weights, key = state
        rate = 0.5 if params.rate is None else params.rate
        weights = jnp.sin(3 * weights) + rate * jax.random.normal(key, weights.shape)
        return (weights, jax.random.split(key)[0]), {"sum": weights.sum()}

    late = 2 * params.late - params.late  # arithmetic on a weight alone does not order the loops
    start = jax.random.normal(params.key(), (image.shape[1], params.n_bits)) + params.early
    note("start", start)
    state, history = (start, params.key(1)), {"sum": jnp.zeros(1)}
    if params.n_steps:
        state, history = savh.iterate(state, step, params.n_steps, segment=2, name="walk")
    weights = state[0]
    mean = image.mean(axis=0)
    note("mean", mean)
    note("fitted", weights + late)
    info = {"total": history["sum"].sum() + late + mean[0], "history": history}
    encoder = savh.mean_threshold(weights + late, mean)
    return savh.Fitted({"image": encoder}, info, warnings={"odd": params.unused > 5})


PROBE = savh.Method(name="probe", params=ProbeParams, learn=learn)
