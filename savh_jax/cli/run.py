"""`savh run`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from savh_jax.cli import options
from savh_jax.cli.output import print_json


def command(
    config: Annotated[Path, Argument(help="An experiment's TOML file, as in configs/.")],
    out: Annotated[
        Path | None, Option("--out", "-o", help="The run's folder; by default runs/NAME.")
    ] = None,
    data_dir: Annotated[
        Path, Option(envvar="SAVH_DATA_DIR", help="The folder that holds the data sets.")
    ] = Path("data"),
    dataset: Annotated[
        list[str] | None,
        Option("--dataset", "-d", help="Use this set of configs/datasets instead. Repeatable."),
    ] = None,
    change: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a key, in TOML syntax. Repeatable."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Run an experiment, print its tables and write its report. Repeat the command to resume."""
    import savh_jax as savh
    from savh_jax.report.tables import as_markdown
    from savh_jax.report.writing import check_report
    from savh_jax.studies.config import parse_changes

    changes = parse_changes(options.parse_pairs(change)) | (
        {"datasets": dataset} if dataset else {}
    )
    out = out or Path("runs") / config.stem
    check_report(out / "report")
    findings = savh.run_experiment(config, out, data_dir=data_dir, **changes)
    page = savh.write_report(out)
    if json:
        print_json(findings.model_dump())
    else:
        print(*map(as_markdown, findings.tables), f"Report: {page}", sep="\n")
