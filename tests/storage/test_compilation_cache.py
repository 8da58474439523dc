import os
import stat
import subprocess
import sys

import jax
import pytest

from savh_jax.compilation import enable_compilation_cache


def test_the_cache_is_private(tmp_path, monkeypatch):
    monkeypatch.setattr("jax.config.update", lambda *_: None)
    folder = enable_compilation_cache(tmp_path / "cache")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    folder.chmod(0o777)
    with pytest.raises(PermissionError, match="other users can write"):
        enable_compilation_cache(folder)


def test_a_remote_cache_is_left_alone(tmp_path, monkeypatch):
    """JAX itself never sees the URL."""
    monkeypatch.chdir(tmp_path)
    settings = {"jax_compilation_cache_dir": "gs://bucket/cache"}
    monkeypatch.setattr(type(jax.config), "values", property(lambda _: settings))
    monkeypatch.setattr("jax.config.update", lambda *_: pytest.fail("a setting was changed"))
    assert enable_compilation_cache() == "gs://bucket/cache"
    with pytest.raises(ValueError, match="is a URL"):
        enable_compilation_cache("s3://bucket/cache")
    assert not list(tmp_path.iterdir())


PROGRAM = """
import sys, jax, savh_jax
savh_jax.enable_compilation_cache()
for power in range(2, int(sys.argv[1])):
    jax.jit(lambda x: x**power)(2.0)
"""


def test_half_written_entries_heal(tmp_path):
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}

    def run(end):
        command = [sys.executable, "-W", "error::UserWarning", "-c", PROGRAM, str(end)]
        subprocess.run(command, env=environment | {"XDG_CACHE_HOME": str(tmp_path)}, check=True)
        return sorted(tmp_path.rglob("*-cache"))

    cut, empty, unstamped, sound = run(6)
    written = sound.stat().st_mtime_ns
    cut.write_bytes(cut.read_bytes()[:-9])
    empty.write_bytes(b"")
    for entry in (empty, unstamped):
        entry.with_name(entry.name.replace("-cache", "-atime")).unlink()
    assert len(run(7)) == 5
    assert empty.stat().st_size > 0
    assert sound.stat().st_mtime_ns == written
