"""A real sweep process for the tests to kill or to distribute: `worker.py OPTIONS_AS_JSON`."""

import json
import os
import signal
import sys
from pathlib import Path

import jax

options = json.loads(sys.argv[1])
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", options.get("devices", 1))
if "port" in options:
    address = f"127.0.0.1:{options['port']}"
    jax.distributed.initialize(
        address,
        num_processes=2,
        process_id=options["process"],
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,
        initialization_timeout=120,
    )

import numpy as np  # noqa: E402

import savh_jax as savh  # noqa: E402
from savh_jax.storage import archive, arrays, journal  # noqa: E402
from tests.samples import clustered, small_split  # noqa: E402

MOMENTS = {
    "between saves": (journal.Journal, "put"),
    "while writing the arrays": (arrays.import_orbax().PyTreeCheckpointHandler, "finalize"),
    "before the commit": (Path, "replace"),
    "before clearing up": (archive.Archive, "_remove_unused"),
}


def signal_at(moment, count, name):
    """Send this process a signal when it reaches `moment` for the `count`-th time."""
    owner, attribute = MOMENTS[moment]
    original, calls = getattr(owner, attribute), []

    def counted(*arguments, **keywords):
        calls.append(1)
        if len(calls) == count:
            os.kill(os.getpid(), getattr(signal, name))
        return original(*arguments, **keywords)

    setattr(owner, attribute, counted)


savh.enable_compilation_cache(options["cache"])
journal._WORK_PER_SAVE = 0
if "signal" in options:
    signal_at(*options["signal"])
data = clustered()
found = {}
for name, arguments in options["sweeps"].items():
    try:
        result = savh.sweep(data, small_split(data), n_bits=8, k=20, **arguments)
        found[name] = json.loads(result.to_json())
    except OSError as error:
        found[name] = str(error)
if options.get("search"):
    codes = np.random.default_rng(0).integers(256, size=(1003, 2), dtype=np.uint8)
    nearest = savh.search(savh.build_index(codes[5:]), codes[:5], k=7, devices=jax.devices())
    found["search"] = [part.tolist() for part in nearest]
Path(options["out"]).write_text(json.dumps(found))
