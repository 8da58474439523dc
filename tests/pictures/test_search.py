import dataclasses
import json
import shutil

import faiss
import numpy as np
import pytest
from PIL import Image

import savh_jax as savh
from savh_jax.pictures.features.extractors import text_features
from tests.pictures.features.samples import (
    COLOURS,
    picture,
    write_checkpoint,
    write_pictures,
    write_siglip,
)


@pytest.mark.parametrize("colour", COLOURS)
def test_a_new_picture_and_a_word_find_their_colour(index, colour):
    for found in (index.search(picture(colour, 77), k=5), index.search(text=colour.upper(), k=5)):
        assert [match.text for match in found] == [f"{colour} thing"] * 5


def test_matches_come_best_first_with_the_distances_of_their_codes(index, home):
    query = home / "photos/green3.png"
    code = index.encode_pictures([query])
    np.testing.assert_array_equal(code[0], index.codes[index.paths.index(query)])
    distances = np.unpackbits(index.codes ^ code, axis=1).sum(axis=1)
    found = index.search(query, k=999)
    assert found == sorted(found, key=lambda match: -match.score)
    assert {m.path: m.distance for m in found} == dict(zip(index.paths, distances, strict=True))


def test_among_equal_codes_each_picture_finds_itself_first(index, monkeypatch):
    monkeypatch.setattr("savh_jax.pictures.ranking._FEWEST_CANDIDATES", 1)
    tied = dataclasses.replace(index._contents, codes=np.zeros_like(index.codes))
    index._snapshot = dataclasses.replace(index._snapshot, contents=tied)
    assert [index.search(path, 1)[0].path for path in index.paths] == index.paths


def test_unknown_words_give_no_arbitrary_hits(index):
    assert index.search(text="zebra") == index.search(text="") == []
    assert index.search(text="red zebra") == index.search(text="red")
    assert index.search(text="greeen") == index.search(text="green")
    with pytest.raises(ValueError, match="knows no word of 'greeen'"):
        index.encode_text("greeen")
    with pytest.warns(UserWarning, match="does not know: zebra"):
        np.testing.assert_array_equal(index.encode_text("red zebra"), index.encode_text("red"))


def test_a_table_filters_and_its_ids_remove(index, home):
    rows = [
        "file_name,Product ID,caption,tags",
        "red1.png,A,one,x",
        "red1.png,A,two,y",
        "red2.png,A",
    ]
    (home / "photos/metadata.csv").write_text("\n".join(rows))
    with pytest.warns(UserWarning, match="no text"):
        index.update()
    (match,) = index.search(picture("blue", 77), where={"tags": "y"})
    assert (match.name, match.id, match.columns["tags"]) == ("red1.png", "A", ["x", "y"])
    with pytest.raises(ValueError, match=r"could be .*red1\.png or .*red2\.png"):
        index.search(like="A")
    assert len(index.remove("A").removed) == 2


def test_bad_queries_are_named(index):
    with pytest.raises(OSError, match=r"absent\.png: No such file"):
        index.search("absent.png")
    with pytest.raises(ValueError, match="either a picture or text"):
        index.search()
    with pytest.raises(ValueError, match="k must be at least 1"):
        index.search(text="red", k=0)


def test_an_index_moved_alone_keeps_its_pictures_and_searches_without_them(index, home, tmp_path):
    before = index.search(picture("red", 77))
    index.update()  # saves this copy's own paths
    moved = shutil.move(home / "index", tmp_path / "elsewhere")
    shutil.rmtree(home / "photos")
    assert savh.open_index(moved).search(picture("red", 77)) == before


def test_moved_weights_can_be_named_but_not_swapped(index, home):
    write_checkpoint(home / "same")
    write_checkpoint(home / "other", seed=1)
    query = picture("red", 77)
    assert savh.open_index("index", weights="same").search(query) == index.search(query)
    with pytest.raises(ValueError, match="not those that the pictures were indexed with"):
        savh.open_index("index", weights="other").search(query)


def test_faiss_reads_the_export_and_gives_the_same_distances(index, home):
    _, listing = index.export("codes.faiss")
    theirs, query = faiss.read_index_binary("codes.faiss"), picture("blue", 77)
    distances, _ = theirs.search(index.encode_pictures([query]), 30)
    assert distances[0].tolist() == sorted(match.distance for match in index.search(query, k=30))
    assert (home / "codes.faiss").read_bytes() == faiss.serialize_index_binary(theirs).tobytes()
    assert json.loads(listing.read_text())["pictures"] == list(map(str, index.paths))
    np.testing.assert_array_equal(np.load(index.export("codes.npy")[0]), index.codes)
    with pytest.raises(FileExistsError, match="--overwrite"):
        index.export("codes.npy")
    with pytest.raises(ValueError, match=r"must end in \.npy"):
        index.export("codes.txt")


def test_white_icons_are_not_duplicates_and_find_themselves(index, home):
    icons = [np.full((32, 32, 4), 255, np.uint8) for _ in range(2)]
    icons[0][:16, :, 3] = icons[1][:, :16, 3] = 0
    for number, pixels in enumerate(icons):
        Image.fromarray(pixels).save(f"photos/icon{number}.png")
    with pytest.warns(UserWarning, match="no text"):
        index.update()
    assert index.duplicates(min_similarity=1, compare_pixels=False) == []
    assert [index.search(pixels)[0].name for pixels in icons] == ["icon0.png", "icon1.png"]


def test_three_pictures_with_no_text_and_no_download(tmp_path):
    folder = write_pictures(tmp_path / "three", range(1), None)
    savh.index_pictures(folder, tmp_path / "index", extractor="sift", size=32, n_visual_words=8)
    index = savh.open_index(tmp_path / "index")
    assert [index.search(path)[0].path for path in index.paths] == index.paths
    with pytest.raises(ValueError, match="has no captions"):
        index.search(text="red")


def test_siglip_searches_pictures_with_no_text_by_words(tmp_path):
    write_siglip(tmp_path / "weights")
    options = {
        "extractor": "siglip",
        "weights": tmp_path / "weights",
        "method": "itq",
        "n_bits": 16,
    }
    folder = write_pictures(tmp_path / "photos", range(10), None)
    index = savh.index_pictures(folder, tmp_path / "index", **options)
    cosines = index.features @ text_features(index._contents.extractor, ["red"])[0]
    found = [match.row for match in index.search(text="red", k=30)]
    np.testing.assert_allclose(cosines[found], np.sort(cosines)[::-1], atol=1e-3)
    assert index.search(text="?!") == []


@pytest.mark.parametrize(
    ("folder", "out", "options", "message"),
    [
        ("photos", "index", {}, "--overwrite"),
        ("photos", "photos", {"overwrite": True}, "is not a saved picture index"),
        ("one", "new", {}, "needs at least 2"),
        ("absent", "new", {}, "there is no folder"),
        ("photos", "new", {"n_bit": 8}, "did you mean 'n_bits'"),
        ("photos", "new", {"method": "savh"}, "n_bits is 64"),
    ],
)
def test_mistakes_are_refused_before_extraction(
    home, tiny, monkeypatch, folder, out, options, message
):
    monkeypatch.setattr("savh_jax.pictures.updating.extract", None)
    (home / "one").mkdir()
    shutil.copy("photos/red0.png", "one")
    before = sorted(home.rglob("*"))
    with pytest.raises((ValueError, OSError), match=message):
        savh.index_pictures(folder, out, **tiny, **options)
    assert sorted(home.rglob("*")) == before
