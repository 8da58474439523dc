"""Optimisers by name, with PyTorch's conventions, in which the methods' settings are published."""

import optax

from savh_jax.linalg.basics import Scalar

__all__ = ["OPTIMIZERS", "make_optimizer", "tenfold_falls"]

OPTIMIZERS = ("adam", "sgd", "nesterov", "rmsprop")


def make_optimizer(
    name: str, rate: optax.ScalarOrSchedule, momentum: Scalar, weight_decay: Scalar
) -> optax.GradientTransformation:
    """Build one of `OPTIMIZERS`. The numbers may be traced.

    `momentum` is also Adam's first decay rate, and RMSProp's only one. The weight decay is added
    to the gradient, and covers the biases too.
    """
    if name == "adam":
        rule = optax.adam(rate, b1=momentum)
    elif name == "rmsprop":
        rule = optax.rmsprop(rate, decay=momentum, eps_in_sqrt=False)
    else:
        rule = optax.sgd(rate, momentum, nesterov=name == "nesterov")
    return optax.chain(optax.add_decayed_weights(weight_decay), rule)


def tenfold_falls(rate: Scalar, period: int) -> optax.Schedule:
    """A learning rate, which may be traced, that is divided by 10 after each `period` of steps."""
    return lambda step: rate * 0.1 ** (step // period)
