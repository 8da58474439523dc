"""`savh report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from savh_jax.cli import options
from savh_jax.cli.output import print_json


def command(
    run: Annotated[Path, Argument(help="A folder that 'savh run' wrote.")],
    out: Annotated[
        Path | None, Option("--out", "-o", help="The folder to write; by default RUN/report.")
    ] = None,
    digits: Annotated[int | None, Option(help="The decimals of a score.")] = None,
    figure_width: Annotated[float | None, Option(help="In inches; 3.4 is a column.")] = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write a run's tables (Markdown, LaTeX, CSV), its figures (PNG, PDF) and one HTML page."""
    import savh_jax as savh
    from savh_jax.report.writing import check_report

    if out is not None:
        check_report(out, overwrite=overwrite, renew=False)
    page = savh.write_report(
        run, out, overwrite=overwrite, digits=digits, figure_width=figure_width
    )
    print_json({"page": str(page)}) if json else print(f"Report: {page}")
