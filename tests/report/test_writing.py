import savh_jax as savh
from savh_jax.report.tables import as_latex, as_markdown
from savh_jax.studies.findings import Figure, Findings, Heatmap, Panel, Series, Table

AWKWARD = "=<script>$a_b$ | 50% \\x"
TABLE = Table(name="t", title="T", rows=[{"method": AWKWARD, "map": "0.5 ± 0.1"}], notes=["λ"])


def test_a_report_has_every_form_and_its_page_stands_alone(tmp_path):
    curve = Series(label=AWKWARD, x=[1, 10], y=[0.5, float("nan")], error=[0.1, 0.1])
    heatmap = Heatmap(label="mAP", x=["1", "2"], y=["3"], values=[[0.1, float("nan")]])
    panels = [
        Panel(x_label="x", y_label=AWKWARD, x_scale="log", series=[curve]),
        Panel(x_label="x", y_label="y", heatmap=heatmap),
    ]
    figure = Figure(name="f", title=AWKWARD, panels=panels)
    Findings(title=AWKWARD, tables=[TABLE], figures=[figure], record={"a": AWKWARD}).save(tmp_path)

    page = savh.write_report(tmp_path)
    files = {path.name: path.read_bytes() for path in page.parent.iterdir()}
    assert sorted(files) == ["f.pdf", "f.png", "index.html", "t.csv", "t.md", "t.tex"]
    assert (files["f.pdf"][:4], files["f.png"][1:4]) == (b"%PDF", b"PNG")
    assert b"\n'=<script>" in files["t.csv"]
    html = files["index.html"].decode()
    assert "<script" not in html
    assert html.count("src=") == html.count('src="data:image/png;base64,') == 1


def test_cells_stay_text_in_markdown_and_latex():
    assert r"| =\<script\>\$a_b\$ \| 50% \\x | 0.5 ± 0.1 |" in as_markdown(TABLE)
    cell = r"=\textless{}script\textgreater{}\$a\_b\$ \textbar{} 50\% \textbackslash{}x"
    assert rf"{cell} & 0.5 $\pm$ 0.1 \\" in as_latex(TABLE)
