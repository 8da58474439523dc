"""Optimisers by name, with PyTorch's conventions, in which the methods' settings are published."""

import optax

from savh_jax.linalg.basics import Scalar

__all__ = ["OPTIMIZERS", "make_optimizer"]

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
