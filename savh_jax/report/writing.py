"""`write_report`: a run's findings as files."""

import base64
import json
import os
from pathlib import Path

import jinja2

from savh_jax.report.plots import render
from savh_jax.report.tables import as_latex, as_markdown
from savh_jax.storage.files import as_csv, replacing
from savh_jax.storage.outputs import Output, check_output, holds, local_path
from savh_jax.studies.findings import Findings

__all__ = ["check_report", "write_report"]

_PAGE = Output("report", recognises=holds(b"<summary>Config, data, versions and device</summary>"))


def check_report(folder: Path, *, overwrite: bool = False, renew: bool = True) -> bool:
    """Check that a report's page can go in `folder`, and say whether it replaces one."""
    return check_output(folder / "index.html", _PAGE, overwrite=overwrite, renew=renew).exists()


def write_report(
    run: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
) -> Path:
    """Write each table as Markdown, LaTeX and CSV, each figure as PNG and PDF, and one HTML page.

    Args:
        run: a folder that `run_experiment` wrote.
        out: the folder to write; by default `report` inside `run`. A report there is replaced.
        overwrite: replace even files that are not those of a report.

    Returns:
        The path of the page, which needs no other file.
    """
    findings = Findings.load(run)
    folder = local_path(run) / "report" if out is None else local_path(out)
    overwrite |= check_report(folder, overwrite=overwrite)
    files = {}
    for table in findings.tables:
        texts = {"md": as_markdown(table), "tex": as_latex(table), "csv": as_csv(table.rows)}
        files |= {f"{table.name}.{extension}": text.encode() for extension, text in texts.items()}
    pictures = []
    for figure in findings.figures:
        drawn = render(figure)
        pictures.append((figure, base64.b64encode(drawn["png"]).decode()))
        files |= {f"{figure.name}.{extension}": content for extension, content in drawn.items()}
    for name in files:
        check_output(folder / name, overwrite=overwrite)

    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
    record = json.dumps(findings.record, indent=2, ensure_ascii=False)
    page = templates.get_template("run.html").render(
        findings=findings, pictures=pictures, record=record
    )
    # The page goes first, since it marks the other files as a report's.
    for name, content in ({"index.html": page.encode()} | files).items():
        with replacing(folder / name) as file:
            file.write(content)
    return folder / "index.html"
