"""Mending JAX's compilation cache, whose entries a killed process can leave half written.

JAX never replaces an entry that it cannot read, and adds none while one lacks its access time.
"""

import contextlib
import importlib
from pathlib import Path

__all__ = ["heal_cache"]

_ZSTD = b"\x28\xb5\x2f\xfd"


def heal_cache(folder: Path, *, evicts: bool) -> None:
    """Remove the entries that are cut short, among those written since the last call.

    Args:
        folder: the cache.
        evicts: whether it has a size limit, for which JAX needs each entry's access time.
    """
    stamp = folder / ".savh-checked"
    checked = stamp.stat().st_mtime_ns if stamp.exists() else 0
    with contextlib.suppress(OSError):  # a cache may be read-only
        stamp.touch()
    for entry in folder.glob("*-cache"):
        access_time = entry.with_name(f"{entry.name.removesuffix('cache')}atime")
        with contextlib.suppress(OSError):  # another process may have evicted it
            if entry.stat().st_mtime_ns >= checked and not _is_whole(entry.read_bytes()):
                entry.unlink()
                access_time.unlink()
            elif evicts and not access_time.exists():
                access_time.touch()


def _is_whole(content: bytes) -> bool:
    """JAX compresses with Zstandard where it is installed, and otherwise with zlib."""
    names = ("compression.zstd", "zstandard") if content.startswith(_ZSTD) else ("zlib",)
    for name in names:
        try:
            importlib.import_module(name).decompress(content)
        except ImportError:
            continue
        except Exception:  # each has a type of its own
            return False
        break
    return True
