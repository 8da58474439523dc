"""`savh run`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from savh_jax.cli import joining, options
from savh_jax.cli.output import print_json, print_table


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
        Option("--dataset", "-d", help="Use this known data set, or file, instead. Repeatable."),
    ] = None,
    change: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a key, in TOML syntax. Repeatable."),
    ] = None,
    fresh: Annotated[bool, Option("--fresh", help="Reuse no saved fit.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only count the fits, and estimate their time.")
    ] = False,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    coordinator: joining.Coordinator = None,
    processes: joining.Processes = None,
    process_id: joining.ProcessId = None,
    wait: joining.Wait = 300,
) -> None:
    """Run an experiment, print its tables and write its report. Repeat the command to resume."""
    if dry_run and coordinator:
        raise ValueError("--dry-run times one machine, so it cannot join a job")
    reports = joining.join(coordinator, processes, process_id, wait, saves=True)
    import savh_jax as savh
    from savh_jax.checks import check_known
    from savh_jax.hosts import on_first_host
    from savh_jax.report.tables import Table, as_markdown
    from savh_jax.report.views import views_of
    from savh_jax.report.writing import check_report
    from savh_jax.studies.config import parse_changes
    from savh_jax.studies.kinds import KEYS
    from savh_jax.studies.running import estimate_experiment

    changes = parse_changes(options.parse_pairs(change))
    check_known(changes, KEYS, "key")
    changes |= {"datasets": dataset} if dataset else {}
    if dry_run:
        _print_estimate(estimate_experiment(config, data_dir=data_dir, **changes), json)
        return
    out = out or Path("runs") / config.stem
    on_first_host(check_report, out / "report", overwrite=overwrite)
    findings = savh.run_experiment(
        config, out, data_dir=data_dir, fresh=fresh, overwrite=overwrite, **changes
    )
    page, record = on_first_host(savh.write_report, out, overwrite=overwrite), findings.record
    if not reports:
        return
    tables = [view for view in views_of(findings) if isinstance(view, Table)]
    if json:
        printed = [
            {"name": t.name, "title": t.title, "rows": t.cells.to_dict("records"), "notes": t.notes}
            for t in tables
        ]
        scores = findings.scores.to_dict("records")
        print_json({"title": findings.title, "tables": printed, "scores": scores, "record": record})
        return
    print(*map(as_markdown, tables), sep="\n")
    if record["n_reused"]:
        print(f"Reused {record['n_reused']:,} of {record['n_fits']:,} fits; --fresh repeats them.")
    else:
        print(f"Made all {record['n_fits']:,} fits.")
    print(f"Scores: {out / 'scores.csv'}\nReport: {page}")


def _print_estimate(rows: list[dict[str, Any]], json: bool) -> None:
    total = {name: sum(row[name] for row in rows) for name in ("fits", "seconds")}
    if json:
        print_json(total | {"methods": rows})
        return
    print_table([row | {"seconds": round(row["seconds"])} for row in rows])
    seconds = total["seconds"]
    time = f"{seconds / 60:,.0f} minutes" if seconds > 100 else f"{seconds:.0f} seconds"
    print(f"{total['fits']:,} fits, in roughly {time} on this machine if none is reused.")
