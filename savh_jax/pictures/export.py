"""An index's codes in files that other programs read."""

import json
import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from savh_jax.storage.files import replacing, write_text
from savh_jax.storage.outputs import Output, check_output

__all__ = ["export_codes"]

_FAISS_SUFFIXES = (".faiss", ".index")


def export_codes(
    codes: UInt8[np.ndarray, "n bytes"], pictures: Sequence[str], path: Path, overwrite: bool
) -> tuple[Path, Path]:
    """Write the codes to `path`, and each row's picture to `<path>.json`. Returns both paths."""
    path = check_output(
        path, Output("file of codes", (".npy", *_FAISS_SUFFIXES)), overwrite=overwrite
    )
    listing = check_output(f"{path}.json", overwrite=overwrite)
    with replacing(path) as file:
        if path.suffix.lower() in _FAISS_SUFFIXES:
            file.write(_faiss_header(codes) + codes.tobytes())
        else:
            np.save(file, codes)
        write_text(listing, json.dumps({"version": 1, "pictures": pictures}, indent=1))
    return path, listing


def _faiss_header(codes: np.ndarray) -> bytes:
    """What `faiss.write_index_binary` puts before an `IndexBinaryFlat`'s codes."""
    n_rows, n_bytes = codes.shape
    is_trained, metric = True, 1
    return struct.pack(
        "<4siiq?iQ", b"IBxF", 8 * n_bytes, n_bytes, n_rows, is_trained, metric, codes.size
    )
