import os
import stat
from pathlib import Path

import numpy as np
import pytest

import savh_jax as savh
from savh_jax.storage.files import write_text
from savh_jax.storage.outputs import Output, check_output, holds

FORMAT_1 = Path(__file__).parent / "format_1"
CONFIG = Path(__file__).parents[2] / "configs/text_ablation.toml"
CHANGES = {"datasets": ["emoji"], "methods": [{"method": "savh"}]}
PAGE = Output("page", (".html",), holds(b"ours"))
RUN = Output("run", recognises=lambda folder: (folder / "ours.html").exists(), is_folder=True)


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("path", "kind", "allowed"),
    [
        ("new/deeper/a.HTML", PAGE, "plain renew overwrite"),
        ("~nobody.html", PAGE, "plain renew overwrite"),
        ("run/ours.html", PAGE, "renew overwrite"),
        ("other/theirs.html", PAGE, "overwrite"),
        ("empty.html", PAGE, ""),
        ("pipe.html", PAGE, ""),
        ("a.txt", PAGE, ""),
        ("other/theirs.html/a.html", PAGE, ""),
        (f"{'a' * 300}.html", PAGE, ""),
        ("new", RUN, "plain renew overwrite"),
        ("empty.html", RUN, "plain renew overwrite"),
        ("run", RUN, "renew overwrite"),
        ("other", RUN, ""),
        ("run/ours.html", RUN, ""),
    ],
)
def test_the_rule(path, kind, allowed):
    write_text("run/ours.html", "ours")
    write_text("other/theirs.html", "theirs")
    Path("empty.html").mkdir()
    os.mkfifo("pipe.html")
    before = sorted(Path().rglob("*"))
    for name in ("plain", "renew", "overwrite"):
        options = {} if name == "plain" else {name: True}
        if name in allowed:
            assert check_output(path, kind, **options) == Path(path)
        else:
            with pytest.raises((OSError, ValueError), match=r"exists|cannot write|must end in"):
                check_output(path, kind, **options)
    assert sorted(Path().rglob("*")) == before


def test_an_own_result_in_a_folder_of_inputs_is_not_one_of_them():
    write_text("data/ours.html", "ours")
    assert check_output("data/ours.html", PAGE, renew=True, inputs=["data", None]).exists()
    os.link("data/ours.html", "same.html")
    with pytest.raises(FileExistsError, match="which this run uses"):
        check_output("data/ours.html", PAGE, overwrite=True, inputs=["same.html"])


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode_and_its_links(mode):
    write_text("real.csv", "old")
    Path("real.csv").chmod(mode)
    Path("link.csv").symlink_to("real.csv")
    write_text("link.csv", "new")
    assert Path("real.csv").read_text() == "new"
    assert stat.S_IMODE(Path("real.csv").stat().st_mode) == mode


@pytest.mark.parametrize("form", [str, Path])
@pytest.mark.parametrize("scheme", ["gs", "S3", "abfss", "file", "simplecache::gs", "git+ssh"])
def test_a_url_is_refused_wherever_an_output_goes(scheme, form):
    features, result = np.eye(40), savh.load_result(FORMAT_1 / "result.json")
    for write in [
        lambda url: savh.save(savh.build_index([[1]]), form(url)),
        lambda url: savh.load(form(url)),
        lambda url: savh.save_dataset(savh.Dataset(features), form(f"{url}.npz")),
        lambda url: savh.fit(features, None, 4, method="itq", checkpoint_dir=form(url)),
        lambda url: result.to_csv(form(url)),
        lambda url: result.to_json(form(url)),
        lambda url: savh.run_experiment(CONFIG, form(url), **CHANGES),
        lambda url: savh.write_report(FORMAT_1 / "runs/comparison", form(url)),
        lambda url: savh.write_gallery(form(f"{url}.html"), {}),
    ]:
        with pytest.raises(ValueError, match="mount the bucket"):
            write(f"{scheme}://bucket/run")
    assert not list(Path().iterdir())


def test_a_project_with_a_checkpoint_folder_is_not_a_run():
    write_text("project/report/index.html", "mine")
    Path("project/checkpoint").mkdir()
    with pytest.raises(FileExistsError, match="not a run's folder"):
        savh.run_experiment(CONFIG, "project", **CHANGES)
    with pytest.raises(FileExistsError, match="overwrite"):
        savh.write_report(FORMAT_1 / "runs/comparison", "project/report")
    assert [p.read_text() for p in Path().rglob("*") if p.is_file()] == ["mine"]
