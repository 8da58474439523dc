"""How soon the commands answer, each from a new process.

python -m experiments.build_emoji ... --out runs/emoji --pictures-only
savh index runs/emoji/pictures --out runs/emoji/index
python -m experiments.benchmarks.picture_index runs/emoji/index
"""

import argparse
import functools
import subprocess
import sys
from pathlib import Path
from typing import Any

import savh_jax as savh
from experiments.benchmarks.timing import compare, print_table


def start_up_times(path: Path) -> list[dict[str, Any]]:
    """Time whole commands, each in a new process."""
    command = [str(Path(sys.executable).with_name("savh")), "search", str(path)]
    commands = {
        "import jax": [sys.executable, "-c", "import jax"],
        "savh --help": [command[0], "--help"],
        "savh search --text": [*command, "--text", "cat"],
        "savh search PICTURE": [*command, str(savh.open_index(path)[0].path)],
    }
    timings = compare(
        {name: functools.partial(subprocess.check_output, line) for name, line in commands.items()}
    )
    base = timings["import jax"].median
    return [
        {"command": name, "first, s": t.first, "later, s": t.median, "ratio": t.median / base}
        for name, t in timings.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the commands on an index of pictures.")
    parser.add_argument("index", type=Path)
    print_table("From a new process", start_up_times(parser.parse_args().index))


if __name__ == "__main__":
    main()
