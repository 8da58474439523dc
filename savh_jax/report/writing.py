"""`write_report`: a run's findings as files."""

import base64
import json
import os
from pathlib import Path

import jinja2

from savh_jax.report.plots import render
from savh_jax.report.tables import as_latex, as_markdown
from savh_jax.storage.files import as_csv, replacing, write_text
from savh_jax.studies.findings import Findings

__all__ = ["write_report"]


def write_report(run: str | os.PathLike[str], out: str | os.PathLike[str] | None = None) -> Path:
    """Write each table as Markdown, LaTeX and CSV, each figure as PNG and PDF, and one HTML page.

    Args:
        run: a folder that `run_experiment` wrote.
        out: the folder to write; by default `report` inside `run`.

    Returns:
        The path of the page, which needs no other file.
    """
    findings = Findings.load(run)
    folder = Path(run) / "report" if out is None else Path(out)
    for table in findings.tables:
        texts = {"md": as_markdown(table), "tex": as_latex(table), "csv": as_csv(table.rows)}
        for extension, text in texts.items():
            write_text(folder / f"{table.name}.{extension}", text)
    pictures = []
    for figure in findings.figures:
        files = render(figure)
        pictures.append((figure, base64.b64encode(files["png"]).decode()))
        for extension, content in files.items():
            with replacing(folder / f"{figure.name}.{extension}") as file:
                file.write(content)

    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
    record = json.dumps(findings.record, indent=2, ensure_ascii=False)
    page = templates.get_template("run.html").render(
        findings=findings, pictures=pictures, record=record
    )
    write_text(folder / "index.html", page)
    return folder / "index.html"
