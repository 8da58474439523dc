"""A toy method that compiles quickly and counts its stages' runs, for testing the machinery."""

import collections

import jax
import jax.numpy as jnp

from savh_jax.encoders.linear import mean_threshold
from savh_jax.linalg.basics import gaussian
from savh_jax.methods import table
from savh_jax.methods.method import Method
from savh_jax.methods.model import Fitted
from savh_jax.methods.params import Params, count, flag, weight
from savh_jax.methods.stages import Loop, stage
from savh_jax.records import record

RUNS = collections.Counter()


@record
class ProbeParams(Params):
    early: float = weight(1.0, "read before the loop")
    rate: float | None = weight(None, "read by the loop")
    late: float = weight(1.0, "read after the loop")
    unused: float = weight(1.0, "read by nothing")
    n_steps: int = count(2, "steps of the loop")
    counted: bool = flag(False, "count each stage's runs")


def note(params, name, value):
    if params.counted:
        jax.debug.callback(lambda _: RUNS.update([name]), value)


@stage()
def mean(params, image):
    note(params, "mean", image)
    return image.mean(axis=0)


@stage(uses=["seed", "early"])
def start(params, image):
    note(params, "start", params.early)
    return gaussian(params.key(), (image.shape[1], params.n_bits), image.dtype) + params.early


def begin(params, start):
    return start, params.key(1)


def step(params, state):
    note(params, "step", params.rate)
    weights, key = state
    rate = 0.5 if params.rate is None else params.rate
    weights = jnp.sin(3 * weights) + rate * gaussian(key, weights.shape, weights.dtype)
    return (weights, jax.random.split(key)[0]), weights.sum()


walk = Loop(
    name="walk", function=begin, step=step, length=lambda p: p.n_steps, segment=2, uses=("rate",)
)


@stage(uses=["late"])
def fitted(params, walk, mean):
    note(params, "fitted", params.late)
    encoder = mean_threshold(walk.state[0] + params.late, mean)
    return Fitted({"image": encoder}, {"total": walk.history.sum() + params.late + mean[0]})


PROBE = Method(
    name="probe", summary="", params=ProbeParams, stages=lambda _: [mean, start, walk, fitted]
)


def get_method(name):
    return PROBE if name == "probe" else table.get_method(name)


def enrol(setattr=setattr):
    for module in ("sweeps.sweeping", "sweeps.arrays", "methods.fitting"):
        setattr(__import__(f"savh_jax.{module}", fromlist=["_"]), "get_method", get_method)
