import importlib.metadata
import os

# LAPACK's threads compete with XLA's, and with those of the other test workers.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Most of the tests' time is compilation, which these nearly halve. `XLA_FLAGS=` turns them off.
if importlib.metadata.version("jaxlib").startswith("0.10."):
    os.environ.setdefault(
        "XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
    )

import signal
import tempfile
from pathlib import Path

import hypothesis
import jax
import pytest

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
jax.config.update("jax_numpy_rank_promotion", "raise")

hypothesis.settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, database=None
)
hypothesis.settings.load_profile("quick")


def pytest_configure(config):
    """Compilation is most of the time, so the workers and subprocesses of a run share a cache."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="savh-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder.name
        jax.config.update("jax_compilation_cache_dir", folder.name)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets that cannot be shipped with the project."""
    folder = os.environ.get("SAVH_DATA_DIR")
    if not folder:
        pytest.skip("set SAVH_DATA_DIR to the folder that holds wiki.npz and the other sets")
    return Path(folder).resolve()


@pytest.fixture
def close_folder(monkeypatch):
    """A function that denies all access below a folder. File modes would not stop root."""
    closed = []

    def guarded(call, is_listing):
        def guard(path=".", *arguments, **options):
            if isinstance(path, str | os.PathLike):
                place = Path(path).absolute()
                if any(f in place.parents or (is_listing and f == place) for f in closed):
                    raise PermissionError(13, "Permission denied")
            return call(path, *arguments, **options)

        return guard

    for name in ("scandir", "stat", "lstat"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name), name == "scandir"))
    return closed.append


@pytest.fixture
def compilations():
    """A list that gets the name of each function that JAX traces or compiles during the test."""
    names = []

    def listen(event, duration, **details):
        if event.startswith("/jax/core/compile/"):
            names.append(details.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)
