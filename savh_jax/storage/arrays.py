"""Named NumPy arrays in an Orbax checkpoint, which one process can write or read on its own.

By default Orbax waits for every host of a `jax.distributed` run. It is imported late: it is slow.
"""

import errno
import os
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np

__all__ = ["load_arrays", "save_arrays"]

_METADATA_BYTES = 1 << 20


def save_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    """Write a new checkpoint."""
    import orbax.checkpoint as orbax
    from orbax.checkpoint import v1

    # A failure within Orbax's threads prints pages of tracebacks, so the usual one is caught first.
    needed = _METADATA_BYTES + sum(array.nbytes for array in arrays.values())
    if shutil.disk_usage(path.parent).free < needed:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if jax.process_count() == 1:
        v1.save(path.resolve(), arrays)
        return
    # v1's save calls every host whatever its options say. It can read what the older API writes.
    alone = orbax.options.MultiprocessingOptions(**_alone())
    handler = orbax.PyTreeCheckpointHandler(multiprocessing_options=alone)
    orbax.Checkpointer(handler, multiprocessing_options=alone).save(path.resolve(), arrays)


def load_arrays(path: Path, templates: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Read the arrays that `templates` names, and no others."""
    from orbax.checkpoint import v1

    context = v1.Context()
    for option, value in _alone().items():
        setattr(context.multiprocessing, option, value)
    context.pytree.loading.partial_load = True
    with context:
        return v1.load(path.resolve(), templates)


def _alone() -> dict[str, Any]:
    own = jax.process_index()
    return {"primary_host": own, "active_processes": {own}, "barrier_sync_key_prefix": f"savh{own}"}
