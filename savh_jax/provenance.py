"""What a result records of its origin: the data, the versions and the device."""

import importlib.metadata
import platform
from collections.abc import Sequence
from typing import Any

import jax

import savh_jax
from savh_jax.data.dataset import Dataset
from savh_jax.data.labels import pack_labels
from savh_jax.storage.checksums import checksum

__all__ = ["data_checksum", "environment"]


def data_checksum(data: Dataset) -> str:
    """A checksum of the features and labels: all that can change a score."""
    labels = None if data.labels is None else pack_labels(data.labels)[0].ravel()
    side = {f"side {name}": matrix for name, matrix in data.side.items()}
    return checksum({"image": data.image, "text": data.text, "labels": labels, **side})


def environment(devices: Sequence[Any] | None = None) -> dict[str, Any]:
    """The `versions` and the `device` of this run."""
    devices = devices or jax.devices()
    libraries = ("jax", "jaxlib", "numpy", "flax", "optax")
    versions = {"savh_jax": savh_jax.__version__, "python": platform.python_version()}
    return {
        "versions": versions | {name: importlib.metadata.version(name) for name in libraries},
        "device": f"{len(devices)} x {devices[0].device_kind} ({platform.machine()} host)",
    }
