"""The commands for pictures, and the gallery that they write."""

import base64
import io
import json
import os
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import savh_jax as savh
from savh_jax.cli import main
from tests.pictures.features.samples import picture, write_pictures, write_table

MARKUP = '"><script>alert(1)</script> {{ 7*7 }} \x1b[2J'


@pytest.fixture
def run(home, capsys, monkeypatch):
    """Run a command line, and return what it printed. It must end with `status`."""
    monkeypatch.setattr(savh, "enable_compilation_cache", lambda: None, raising=False)

    def run(line, *more, status=0):
        ended = main([*line.split(), *map(str, more)])
        printed = capsys.readouterr()
        assert ended == status, printed.err
        return printed.err if status else printed.out

    return run


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.images, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            self.images.append(dict(attributes))

    def handle_data(self, data):
        self.text += data


def test_the_whole_flow(run, home, tiny):
    made = run("index photos --out index --overwrite --size 28 --weights", tiny["weights"])
    assert made.startswith("index: 30 added; 30 in the index, 30 with text; 64 bits")
    assert run("search index --text red -k 3").count("photos/red") == 3
    write_pictures(home / "more", [10])
    assert json.loads(run("index more --add-to index --json"))["new_since_fit"] == 3
    by_picture, by_text = json.loads(run("search index more/blue10.png -t green -k 2 --json"))
    assert by_picture["matches"][0]["distance"] == 0
    assert [match["text"] for match in by_text["matches"]] == ["green thing"] * 2
    assert "3 removed; 30 in the index" in run("remove index more")
    assert "30 already in" in run("update index")
    assert json.loads(run("refit index --seed 1 --json"))["new_since_fit"] == 0
    assert run("info index").splitlines()[-1].split() == ["refit", "due", "no"]
    assert run("duplicates index --min-similarity 1 --no-compare-pixels") == "No near-duplicates.\n"
    run("export index --out codes.npy")
    np.testing.assert_array_equal(np.load("codes.npy"), savh.open_index("index").codes)
    run("features photos -o set.npz --topics 2 --size 28 --weights", tiny["weights"])
    assert savh.load_dataset("set.npz").text.shape == (30, 2)


def test_a_batch_goes_on_past_words_that_match_nothing(run):
    nothing, red = json.loads(run("search index -t zebra -t red --where colour=red,blue --json"))
    assert nothing["matches"] == []
    assert [m["columns"]["colour"] for m in red["matches"]] == ["red"] * 10 + ["blue"] * 2
    assert run("search index -t zebra --html page.html") == "zebra\nNo matches.\n"
    (both,) = json.loads(run("search index photos/red1.png -t blue --both --json"))
    together = savh.open_index("index").search("photos/red1.png", text="blue")
    assert [match["row"] for match in both["matches"]] == [match.row for match in together]


def test_own_features_in_and_out(run, index):
    np.save("features.npy", index.features)
    rows = [[match.name, match.text, ""] for match in index]
    write_table(Path("rows.csv"), rows)
    assert "30 added" in run("index --features features.npy --table rows.csv --out own")
    assert "30 already in" in run("index --features features.npy --captions rows.csv --add-to own")
    found = json.loads(run("search own --features features.npy -k 1 --json"))
    assert [query["matches"][0]["name"] for query in found] == index.ids
    assert "red1.png" not in run("search own --like red1.png").partition("\n")[2]
    assert run("export own --out own.parquet") == "Saved 30 rows to own.parquet\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("index photos", "either --out"),
        ("index photos --add-to index --bits 32", "n_bits cannot be set"),
        ("index photos --add-to absent", "does not exist"),
        ("search index", "give a picture"),
        ("search photos -t red", "was not saved by savh_jax"),
        ("search index -t red --both", "--both needs a picture"),
        ("search index -t red --where size=1", "no column named 'size'"),
        ("search index -t red --where red", "COLUMN=VALUE"),
        ("index --out new", "give a folder of pictures, or --features"),
        ("search index -t red --html photos/red0.png", "must end in .html"),
    ],
)
def test_a_mistake_gives_one_line(run, home, line, message):
    (said,) = run(line, status=2).splitlines()
    assert message in said
    assert sorted(path.name for path in home.iterdir()) == ["index", "photos"]


def test_a_missing_extra_gives_one_line(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    (said,) = run("index photos --out new", status=2).splitlines()
    assert said.endswith("pip install '.[images]'")


def test_a_search_by_text_imports_nothing_that_only_pictures_need(home):
    script = (
        "import sys, savh_jax; savh_jax.open_index('index').search(text='red');"
        "print(*{'flax', 'PIL', 'cv2', 'sklearn', 'pandas', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


def test_the_gallery_holds_its_pictures_and_keeps_text_as_text(run, home):
    name = "<b onclick=x>'&amp;.png"
    (home / "odd").mkdir()
    picture("green", 50).save(home / "odd" / name)
    write_table(home / "odd/metadata.csv", [[name, MARKUP, ""]])
    run("index odd --add-to index")
    assert "\x1b" not in run("search index -k 31 --html page.html", f"odd/{name}")
    page = Page(home / "page.html")
    assert "script" not in page.tags
    assert MARKUP in page.text
    assert name in page.text
    assert len(page.images) == 32
    assert page.images[0]["alt"] == name
    data = base64.b64decode(page.images[0]["src"].removeprefix("data:image/jpeg;base64,"))
    shown = np.asarray(Image.open(io.BytesIO(data)), float)
    assert np.abs(shown - picture("green", 50)).mean() < 6


def test_the_gallery_marks_lost_pictures_and_replaces_only_its_own_kind(index, home):
    found = {"red": index.search(text="red", k=2)}
    savh.write_gallery("page.html", found)
    found["red"][0].path.unlink()
    with pytest.warns(UserWarning, match="1 unreadable picture"):
        page = Page(savh.write_gallery("page.html", found))
    assert len(page.images) == page.text.count("cannot be read") == 1
    (home / "mine.html").write_text("<p>mine")
    with pytest.raises(FileExistsError, match="--overwrite"):
        savh.write_gallery("mine.html", found)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
@pytest.mark.filterwarnings("ignore:found no text")
def test_a_file_name_that_is_not_unicode(run, home):
    name = os.fsdecode(b"caf\xe9.png")
    picture("green", 50).save(home / "photos" / name)
    assert json.loads(run("update index --json"))["changes"]["added"] == [f"{home}/photos/{name}"]
    assert "caf\ufffd.png" in run("search index -t green -k 31 --html page.html")
