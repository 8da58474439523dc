"""JAX's persistent compilation cache, in a folder that only this user can write."""

import os
import stat
from pathlib import Path

__all__ = ["enable_compilation_cache"]

_MAX_BYTES = 2 << 30


def enable_compilation_cache(folder: str | os.PathLike[str] | None = None) -> Path:
    """Keep compiled programs between processes. Call it before the first fit, sweep or search.

    The commands do this themselves. In Python it is your choice, as it changes a global of JAX.

    Args:
        folder: by default the one that JAX already has (`JAX_COMPILATION_CACHE_DIR`), or else
            `savh_jax/compiled` under `XDG_CACHE_HOME` or `~/.cache`, which is kept under 2 GB.

    Raises:
        PermissionError: if others can write to the folder, and so could run code as you.
    """
    import jax

    chosen = folder or jax.config.values["jax_compilation_cache_dir"]
    home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    path = Path(chosen or home / "savh_jax" / "compiled").expanduser().resolve()
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = path.stat()
    if os.name == "posix" and (
        status.st_uid != os.getuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    ):
        raise PermissionError(f"other users can write to {path}, so it cannot cache programs")
    jax.config.update("jax_compilation_cache_dir", str(path))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
    if not chosen:
        jax.config.update("jax_compilation_cache_max_size", _MAX_BYTES)
    return path
