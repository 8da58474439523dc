import dataclasses
import json
import shutil

import faiss
import numpy as np
import pytest
from PIL import Image

import savh_jax as savh
from savh_jax.pictures.queries import search_picture, search_text
from tests.pictures.features.samples import (
    COLOURS,
    picture,
    write_checkpoint,
    write_pictures,
    write_table,
)


@pytest.mark.parametrize("colour", COLOURS)
def test_a_new_picture_and_a_word_find_their_colour(index, colour):
    for found in (index.search(picture(colour, 77), k=5), index.search(text=colour.upper(), k=5)):
        assert [match.text for match in found] == [f"{colour} thing"] * 5


def test_matches_are_the_exact_ranking_of_the_codes(index, home):
    query = home / "photos/green3.png"
    code = index.encode_pictures([query])
    np.testing.assert_array_equal(code[0], index.codes[index.paths.index(query)])
    distances = np.unpackbits(index.codes ^ code, axis=1).sum(axis=1)
    found = index.search(query, k=999)
    assert [match.distance for match in found] == sorted(distances)
    assert {m.path: m.distance for m in found} == dict(zip(index.paths, distances, strict=True))


def test_among_equal_codes_the_picture_itself_and_the_best_caption_come_first(index, home):
    write_table(home / "photos/metadata.csv", [["red7.png", "red green blue thing", ""]])
    with pytest.warns(UserWarning, match="no text"):
        index.update()
    tied = dataclasses.replace(index._contents, codes=np.zeros_like(index.codes))
    assert [search_picture(tied, path, 1)[0].path for path in index.paths] == index.paths
    assert [match.name for match in search_text(tied, "red blue", 2)] == ["red7.png", "blue0.png"]


def test_unknown_words_give_no_arbitrary_hits(index):
    with pytest.raises(ValueError, match="knows no word of 'greeen'; did you mean 'green'"):
        index.search(text="greeen")
    with pytest.raises(ValueError, match="knows no word of ''"):
        index.search(text="")
    with pytest.warns(UserWarning, match="does not know: zebra"):
        assert index.search(text="red zebra") == index.search(text="red")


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
    assert distances[0].tolist() == [match.distance for match in index.search(query, k=30)]
    assert (home / "codes.faiss").read_bytes() == faiss.serialize_index_binary(theirs).tobytes()
    assert json.loads(listing.read_text())["pictures"] == list(map(str, index.paths))
    np.testing.assert_array_equal(np.load(index.export("codes.npy")[0]), index.codes)
    with pytest.raises(FileExistsError, match="--overwrite"):
        index.export("codes.npy")
    with pytest.raises(ValueError, match=r"must end in \.npy"):
        index.export("codes.txt")


def test_duplicates_are_copies_and_not_pictures_of_one_subject(index, home):
    shutil.copy("photos/red1.png", "photos/copy.png")
    picture("blue", 2).resize((80, 64)).save("photos/larger.jpg", quality=98)
    with pytest.warns(UserWarning, match="no text for 2 pictures"):
        index.update()
    groups = index.duplicates(min_similarity=0.9995)
    names = [[match.name for match in group] for group in groups]
    assert names == [["blue2.png", "larger.jpg"], ["red1.png", "copy.png"]]
    assert [len(group) for group in index.duplicates(64, min_similarity=-1)] == [32]
    assert groups[1] in index.duplicates(0, min_similarity=1)


def test_white_icons_are_not_duplicates_and_find_themselves(index, home):
    icons = [np.full((32, 32, 4), 255, np.uint8) for _ in range(2)]
    icons[0][:16, :, 3] = icons[1][:, :16, 3] = 0
    for number, pixels in enumerate(icons):
        Image.fromarray(pixels).save(f"photos/icon{number}.png")
    with pytest.warns(UserWarning, match="no text"):
        index.update()
    assert index.duplicates(min_similarity=1) == []
    assert [index.search(pixels)[0].name for pixels in icons] == ["icon0.png", "icon1.png"]


def test_three_pictures_with_no_text_and_no_download(tmp_path):
    folder = write_pictures(tmp_path / "three", range(1), None)
    savh.index_pictures(folder, tmp_path / "index", extractor="sift", size=32, n_visual_words=8)
    index = savh.open_index(tmp_path / "index")
    assert [index.search(path)[0].path for path in index.paths] == index.paths
    with pytest.raises(ValueError, match="fitted without text"):
        index.search(text="red")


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
