import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import savh_jax as savh
from savh_jax.report.findings import RANDOM, Findings
from savh_jax.report.markup import for_latex, for_markdown, for_plot
from savh_jax.report.statistics import format_interval, holm, interval, p_value
from savh_jax.report.views import views_of

AWKWARD = "=<script>a_b | 50% \\x $5 $\\input{x}$"
MATHS = "$\\lambda_1$-SAVH"
SCORES = {AWKWARD: [0.50, 0.52, 0.57], MATHS: [0.61, 0.62, 0.69], RANDOM: [0.9, 0.8, 0.7]}


@pytest.fixture
def findings(tmp_path):
    rows = []
    for method, values in SCORES.items():
        for seed, value in enumerate(values):
            row = {"dataset": "toy", "method": method, "bits": 8, "split": seed, "seed": seed}
            row["task"] = "image-to-image"
            rows.append(row | {"metric": "map", "k": 20, "value": value})
            rows += [row | {"metric": "precision", "k": k, "value": value / k} for k in (1, 2)]
            curves = {"answered": [0, 0.1, 1, 1], "radius_recall": [0, 0.01, 0.5, 1]}
            curves["radius_precision"] = [np.nan, 0.2, 0.8, 0.3]
            rows += [
                row | {"metric": metric, "radius": radius, "value": number}
                for metric, curve in curves.items()
                for radius, number in enumerate(curve)
            ]
    config = {"kind": "comparison", "tasks": ["image-to-image"], "k": 20, "digits": 3}
    config |= {"show": ["map", "scopes", "radius"], "baseline": AWKWARD}
    return Findings.write(
        tmp_path,
        rows,
        title=AWKWARD,
        datasets={"toy": {"title": "Toy", "notes": ["λ ≤ 1"], "published": []}},
        record={"config": config, "methods": [AWKWARD, MATHS], "selected": []},
    )


def test_a_report_has_every_form_and_its_page_stands_alone(findings, tmp_path):
    page = savh.write_report(tmp_path)
    files = {path.name: path.read_bytes() for path in page.parent.iterdir()}
    forms = {name.partition(".")[2] for name in files}
    assert forms == {"html", "md", "tex", "csv", "numbers.csv", "png", "pdf"}
    assert b"/MediaBox [ 0 0 244.8 " in files["toy-scopes-image-to-image.pdf"]  # 3.4 inches
    assert b"\n'=<script>" in files["toy-map-image-to-image.csv"]
    assert b",'=<script>" in (tmp_path / "scores.csv").read_bytes()
    html = files["index.html"].decode()
    assert "<script" not in html
    assert html.count("src=") == html.count('src="data:image/png;base64,') == 2


def test_latex_has_a_label_the_best_in_bold_and_the_digits_asked_for(findings, tmp_path):
    folder = savh.write_report(tmp_path, digits=2).parent
    latex = (folder / "toy-map-image-to-image.tex").read_text()
    assert r"\label{tab:toy-map-image-to-image}" in latex
    assert re.findall(r"(.*) & \\textbf{(.*)}", latex) == [(MATHS, r"0.64 $\pm$ 0.11")]
    if not shutil.which("pdflatex"):
        pytest.skip("compiling the tables needs pdflatex")
    tables = "".join(path.read_text() for path in folder.glob("*.tex"))
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(start + tables + r"\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True)


def test_the_tables_are_views_of_the_scores_file(findings, tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text(path.read_text().replace(",0.69,", ",0.99,"))
    assert "0.740" in savh.write_report(tmp_path).read_text()


def test_differences_from_the_baseline_are_paired(findings):
    (row,) = views_of(findings)[1].numbers.itertuples()
    test = scipy.stats.ttest_rel(SCORES[MATHS], SCORES[AWKWARD])
    assert (row.method, row.p) == (MATHS, pytest.approx(test.pvalue))
    low, high = test.confidence_interval()
    assert (row.mean, row.half_width) == pytest.approx((0.11, (high - low) / 2))


def test_precision_and_recall_start_where_most_queries_find_something(findings):
    axes = Figure().add_subplot()
    views_of(findings)[-1].panels[0](axes)
    np.testing.assert_allclose(axes.lines[0].get_xydata(), [[0.5, 0.8], [1, 0.3]])


def test_only_a_formula_is_not_text():
    assert for_latex(MATHS) == for_markdown(MATHS) == for_plot(MATHS) == MATHS
    assert for_markdown("<b> | $5 or $6") == r"\<b\> \| \$5 or \$6"
    assert for_latex(r"a_b 5% $\input{x}$ -1") == r"a\_b 5\% \$\textbackslash{}input\{x\}\$ $-$1"
    assert for_plot(r"$\oops$") == r"\$\oops\$"


@pytest.mark.parametrize(
    ("content", "message"),
    [("{", "cannot be read"), ('{"version": 3}', "upgrade"), ('{"version": 2}', "no 'title'")],
)
def test_damaged_findings_are_named(tmp_path, content, message):
    (tmp_path / "findings.json").write_text(content)
    with pytest.raises(ValueError, match=message):
        savh.write_report(tmp_path)


def test_a_name_in_the_findings_cannot_leave_the_folder(tmp_path):
    table = {"name": "../t", "title": "T", "rows": [{"a": "b"}], "notes": []}
    old = {"version": 1, "title": "T", "tables": [table], "figures": [], "record": {}}
    (tmp_path / "findings.json").write_text(json.dumps(old))
    with pytest.raises(ValueError, match="name of a file"):
        savh.write_report(tmp_path)


def test_equal_repeats_get_no_interval_and_no_p_value():
    assert format_interval([0.017] * 3, signed=True) == "+0.017"
    assert format_interval([0.5, 0.50001]) == "0.500 ± 0.001"
    assert format_interval([0.5, np.nan]) == "failed"
    assert np.isnan([p_value([0.1, 0.1]), interval([0.3])[1]]).all()


def test_holms_correction_by_hand():
    expected = [0.09, 0.04, np.nan, 0.09, 0.6]
    np.testing.assert_allclose(holm([0.04, 0.01, np.nan, 0.03, 0.6]), expected)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_keeps_the_order_and_lies_between_none_and_bonferroni(values):
    p, corrected = np.array(values), holm(values)
    assert ((p <= corrected) & (corrected <= np.minimum(1, len(p) * p))).all()
    assert pd.Series(corrected[p.argsort()]).is_monotonic_increasing
