"""How programs are compiled: XLA's options, and a private persistent cache."""

import os
import stat
from pathlib import Path
from typing import Any

import jax

from savh_jax.storage.compiled import heal_cache
from savh_jax.storage.outputs import is_url, local_path

__all__ = ["COMPILER_OPTIONS", "default_devices", "enable_compilation_cache", "on_cpu"]

COMPILER_OPTIONS = {
    # Use AVX-512 at its full width.
    "xla_cpu_prefer_vector_width": 512,
    # Leave products to cuBLAS: trying Triton's float32 kernels takes most of a compilation.
    "xla_gpu_enable_triton_gemm": False,
    # Kernels that are chosen by timing would round differently from one process to the next.
    "xla_gpu_autotune_level": 0,
    # In jaxlib 0.11 this GPU pass can fail to compile rows that are scaled and then joined.
    "xla_disable_hlo_passes": "triton-softmax-rewriter",
}
"""For an outermost `jax.jit`; a nested one takes none. Each device ignores the others' options."""

_MAX_BYTES = 2 << 30


def default_devices() -> list[Any]:
    """This process's devices in the mesh of `jax.set_mesh`, or else JAX's default device."""
    mesh = jax.sharding.get_mesh()
    return [_default_device()] if mesh.empty else list(mesh.local_devices)


def on_cpu() -> bool:
    """Say whether work should be cut for a CPU's cache, and not for an accelerator's launches."""
    return _default_device().platform == "cpu"


def _default_device() -> Any:
    chosen = jax.default_device.value  # a device, a platform's name, or None
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def enable_compilation_cache(folder: str | os.PathLike[str] | None = None) -> Path | str:
    """Keep compiled programs between processes. Call it before the first fit, sweep or search.

    The commands do this themselves. In Python it is your choice, as it changes a global of JAX.

    Args:
        folder: by default the one that JAX already has (`JAX_COMPILATION_CACHE_DIR`), or else
            `savh_jax/compiled` under `XDG_CACHE_HOME` or `~/.cache`, which is kept under 2 GB.
            If JAX has a URL, such as a bucket's, nothing is changed.

    Raises:
        PermissionError: if others can write to the folder, and so could run code as you.
    """
    chosen = folder or jax.config.values["jax_compilation_cache_dir"]
    if chosen and not folder and is_url(chosen):
        return str(chosen)
    home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    path = local_path(chosen or home / "savh_jax" / "compiled").resolve()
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
    heal_cache(path, evicts=jax.config.values["jax_compilation_cache_max_size"] != -1)
    return path
