import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import savh_jax as savh
from savh_jax.storage.archive import Archive
from savh_jax.storage.journal import FORMAT_VERSION, open_journal
from tests.samples import clustered, small_split

GRID = {"early": [0, 1], "rate": [0.1, 0.2, 0.3, 0.4, 0.5], "late": [0, 1]}
PROBE = {
    "grid": GRID,
    "method": "tests.sweeps.probe:PROBE",
    "preprocess": "none",
    "n_steps": 6,
    "chunk_size": 2,
}
SAVH = {
    "grid": {"lam": [0.01, 0.1, 1, 10, 100], "xi": [0.1, 1]},
    "method": "savh",
    "n_iterations": 10,
}


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    started = []

    def launch(out, **options):
        options = json.dumps(options | {"out": str(out), "cache": str(cache)})
        command = [sys.executable, "-m", "tests.sweeps.worker", options]
        started.append(subprocess.Popen(command, cwd=Path(__file__).parents[2], env=environment))
        return started[-1]

    yield launch
    for process in started:
        process.kill()


def test_a_sweep_that_is_killed_again_and_again_ends_as_an_unbroken_one(
    launch, probe_sweep, tmp_path
):
    folder, out = tmp_path / "checkpoint", tmp_path / "out.json"
    sweeps = {"probe": PROBE | {"checkpoint_dir": str(folder)}}
    progress = []
    for moment, count, name in [
        ("before the commit", 1, "SIGKILL"),
        ("between saves", 4, "SIGKILL"),
        ("while writing the arrays", 3, "SIGKILL"),
        ("before the commit", 4, "SIGKILL"),
        ("before clearing up", 3, "SIGKILL"),
        ("between saves", 4, "SIGINT"),
    ]:
        process = launch(out, sweeps=sweeps, signal=[moment, count, name])
        assert process.wait(300) == -getattr(signal, name)
        archive = Archive(folder, "checkpoint", FORMAT_VERSION)
        saved = archive.read() if archive.exists() else {}
        done = int(saved["sweep"]["done"].sum()) if "sweep" in saved else 0
        progress.append((done, sum(v["done"] for name, v in saved.items() if "loop walk" in name)))
    assert progress[:2] == [(0, 0), (0, 4)]  # nothing at first, then a solver's state alone
    assert progress == sorted(set(progress))

    resumed = probe_sweep(**PROBE, checkpoint_dir=folder)
    assert 0 < resumed.record["n_computed"] == 20 - progress[-1][0] < 20
    assert resumed.to_rows() == probe_sweep(**PROBE, checkpoint_dir=tmp_path / "other").to_rows()
    assert len(list(folder.glob("arrays-*"))) == 1


def test_added_values_compute_only_the_new_points_in_the_saved_chunks(probe_sweep, tmp_path):
    probe_sweep(**PROBE, checkpoint_dir=tmp_path / "a")
    larger = {"late": [2, 1, 0], "early": [0, 1], "rate": [0.6, *GRID["rate"]]}
    extended = probe_sweep(
        **PROBE | {"grid": larger, "chunk_size": None}, checkpoint_dir=tmp_path / "a"
    )
    assert extended.record["n_computed"] == 36 - 20
    fresh = probe_sweep(**PROBE | {"grid": larger}, checkpoint_dir=tmp_path / "b")
    assert extended.to_rows() == fresh.to_rows()
    assert probe_sweep(**PROBE, checkpoint_dir=tmp_path / "a").record["n_computed"] == 0
    saved = Archive(tmp_path / "a", "checkpoint", FORMAT_VERSION).read()
    assert [value for name, value in saved.items() if name.startswith("chunk")] == [2]


def test_a_folder_of_other_data_or_settings_or_in_use_is_refused(probe_sweep, tmp_path):
    probe_sweep(**PROBE, checkpoint_dir=tmp_path)
    for change, message in [
        ({"data": clustered(seed=1)}, "data was"),
        ({"split": small_split(clustered(), 1)}, "split was"),
        ({"n_steps": 8}, "n_steps was 6 and is now 8"),
        ({"k": 5}, "k was 20"),
    ]:
        with pytest.raises(ValueError, match=message):
            probe_sweep(**PROBE | change, checkpoint_dir=tmp_path)
    with open_journal(tmp_path / "held", {}), pytest.raises(OSError, match="in use by another run"):
        probe_sweep(**PROBE, checkpoint_dir=tmp_path / "held")


def test_two_processes_of_two_devices_give_one_devices_results(launch, probe_sweep, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    sweeps = {"savh": SAVH, "probe": PROBE | {"checkpoint_dir": str(tmp_path / "checkpoint")}}
    sweeps["resumed"] = sweeps["probe"]
    sweeps["refused"] = PROBE | {"checkpoint_dir": str(tmp_path)}
    outs = [tmp_path / f"{number}.json" for number in range(2)]
    processes = [
        launch(out, sweeps=sweeps, search=True, devices=2, port=port, process=number)
        for number, out in enumerate(outs)
    ]
    assert [process.wait(240) for process in processes] == [0, 0]

    alone = {"savh": probe_sweep(**SAVH, preprocess="auto"), "probe": probe_sweep(**PROBE)}
    codes = np.random.default_rng(0).integers(256, size=(1003, 2), dtype=np.uint8)
    for out, refusal in zip(outs, ["not a saved checkpoint", "process 0"], strict=True):
        found = json.loads(out.read_text())
        assert refusal in found["refused"]
        assert found["savh"]["record"]["device"].startswith("4 x")
        assert found["resumed"]["record"]["n_computed"] == 0
        for name, expected in (alone | {"resumed": alone["probe"]}).items():
            np.testing.assert_allclose(
                found[name]["scores"]["map"], expected.scores["map"], atol=2e-3
            )
        np.testing.assert_array_equal(
            found["search"], savh.search(savh.build_index(codes[5:]), codes[:5], k=7)
        )
