import dataclasses
import errno
import os
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest

import savh_jax as savh
from savh_jax.pictures.contents import index_archive, read_contents, write_contents
from savh_jax.pictures.entries import Entries
from savh_jax.storage.archive import Archive
from savh_jax.storage.trees import describe
from tests.methods.small import quick_compilation as quick_compilation
from tests.pictures.features.samples import picture, write_pictures, write_table

pytestmark = pytest.mark.filterwarnings("ignore:(found no text|used no text|skipped the text)")


def assert_saved_and_aligned(index):
    """On disk, each row holds the code that its file has now."""
    saved = savh.open_index("index")
    assert saved.paths == index.paths
    np.testing.assert_array_equal(saved.codes, saved.encode_pictures(saved.paths))


def texts(index):
    return {match.name: match.text for match in index.search(picture("red", 0), k=999)}


def edit_table(old, new):
    table = Path("photos/metadata.csv")
    table.write_text(table.read_text().replace(old, new))


def test_adding_keeps_the_old_codes_and_skips_what_is_in(index, home):
    before = index.codes
    more = write_pictures(home / "more", [9, 10])
    (more / "broken.jpg").write_text("no")
    with pytest.warns(UserWarning, match=r"1 unreadable picture: .*broken\.jpg"):
        assert repr(index.add("more")) == "3 added, 3 already in, 1 unreadable"
    np.testing.assert_array_equal(index.codes[:30], before)
    assert_saved_and_aligned(index)
    assert repr(index.add(home / "more/../photos")) == "30 already in"
    assert index.refit_due is None


def test_a_failed_add_changes_nothing(index, home, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Archive, "_commit", fail)
    with pytest.raises(OSError, match="the disk is full"):
        index.add(write_pictures(home / "more", [10]))
    assert len(index) == len(savh.open_index("index")) == 30


def test_two_handles_lose_nothing_of_each_other(index, home):
    savh.open_index("index").add(write_pictures(home / "more", [10]))
    index.remove("red0.png")
    assert len(savh.open_index("index")) == 32


def test_update_follows_the_folder(index, home):
    photos = home / "photos"
    picture("blue", 50).save(photos / "red0.png")
    picture("green", 50).save(photos / "new.png")
    (photos / "red1.png").unlink()
    (photos / "red2.png").rename(photos / "renamed.png")
    os.utime(photos / "red3.png", (1, 1))
    edit_table("red4.png,red thing", "red4.png,crimson")
    edit_table("red1.png,red thing,red\nred2.png,red thing,red\n", "")
    changes = index.update()
    assert repr(changes) == "1 added, 1 changed, 1 moved, 1 recaptioned, 1 removed, 26 already in"
    assert (changes.changed, changes.removed) == ([f"{photos}/red0.png"], [f"{photos}/red1.png"])
    assert_saved_and_aligned(index)
    now = texts(index)
    assert [now[f"{name}.png"] for name in ("red4", "red5", "renamed", "new")] == [
        *("crimson", "red thing", "red thing", "")
    ]
    assert repr(index.update()) == "30 already in"


def test_an_erased_caption_is_gone_from_searches_and_from_the_disk(index, home):
    edit_table("red1.png,red thing", "red1.png,quagga")
    edit_table("red2.png,red thing", "red2.png,okapi")
    edit_table("red3.png,red thing", "red3.png,tapir")
    edit_table(" thing", "")  # a word that the fit knows
    with pytest.warns(UserWarning, match="refit is due"):
        index.update()
    assert index.search(text="quagga", k=1)[0].name == "red1.png"
    edit_table("quagga", "")
    edit_table("red2.png,okapi,red", "")
    with pytest.warns(UserWarning, match="refit is due"):
        assert len(index.update().recaptioned) == 2
    index.remove("red3.png")
    description, arrays = describe(index_archive("index").read())
    stored = str(description).encode() + b"".join(array.tobytes() for array in arrays.values())
    assert b"green" in stored
    for word in ("quagga", "okapi", "tapir", "thing"):
        assert savh.open_index("index").search(text=word) == []
        assert word.encode() not in stored
    assert len(list((home / "index").glob("arrays-*"))) == 1


def test_a_lost_table_erases_nothing_but_an_emptied_one_does(index, home):
    (home / "photos/metadata.csv").unlink()
    with pytest.warns(UserWarning, match="its 30 pictures keep theirs"):
        assert repr(index.update()) == "30 already in"
    write_table(home / "photos/metadata.csv", [["red1.png", "", ""]])
    index.update()
    assert set(texts(index).values()) == {""}


def test_another_table_or_an_inner_folder_erases_no_text_that_it_never_gave(index, home):
    write_pictures(home / "photos/inner", [10])
    index.update()
    index.add("photos/inner")
    write_table(home / "few.csv", [["red1.png", "crimson", ""]])
    index.add("photos", captions="few.csv")
    index.update()
    now = texts(index)
    assert (now["red1.png"], now["red2.png"]) == ("crimson", "red thing")
    assert all(now.values())


def test_a_picture_that_became_unreadable_stays_as_it_was(index, home):
    before = index.codes
    (home / "photos/red0.png").write_text("no")
    with pytest.warns(UserWarning, match="1 unreadable picture"):
        index.update()
    np.testing.assert_array_equal(index.codes, before)


def test_a_missing_folder_empties_nothing_and_can_be_found_again(index, home):
    index.update()  # saves this copy's own paths
    (home / "photos").rename(home / "album")
    with pytest.raises(FileNotFoundError, match="nothing was changed"):
        index.update()
    assert repr(index.add("album")) == "30 moved"
    assert index.describe()["folders"] == [str(home / "album")]


@pytest.mark.parametrize("left", ["an empty folder", "a note", "a broken link"])
def test_a_disk_that_is_not_mounted_below_the_folder_loses_nothing(index, home, left):
    disk, mount = home / "disk", home / "photos/nas"
    write_pictures(disk / "2020/May", [10], None)
    mount.symlink_to(disk) if left == "a broken link" else shutil.move(disk, mount)
    assert len(index.update().added) == 3
    shutil.rmtree(mount.resolve())
    if left != "a broken link":
        mount.mkdir()
    if left == "a note":
        (mount / "NOT_MOUNTED").touch()
    with warnings.catch_warnings(action="ignore"):
        with pytest.raises(FileNotFoundError, match=r"photos/nas .* nothing was changed"):
            index.update()
        assert len(savh.open_index("index")) == 33
        index.remove(mount)
        assert index.update().removed == []


def test_a_subfolder_that_was_deleted_or_emptied_by_a_move_is_followed(index, home):
    write_pictures(home / "photos/gone", [10], None)
    write_pictures(home / "photos/inbox", [11], None)
    index.update()
    shutil.rmtree("photos/gone")
    for file in list((home / "photos/inbox").iterdir()):
        shutil.move(file, "photos")
    assert repr(index.update()) == "3 moved, 3 removed, 30 already in"


def test_the_pictures_in_a_closed_folder_stay(index, home, close_folder):
    write_pictures(home / "photos/private", [10], None)
    index.update()
    shutil.copy("photos/private/red10.png", "photos/copy.png")
    close_folder(home / "photos/private")
    with pytest.warns(UserWarning, match="private/"):
        changes = index.update()
    assert changes.skipped == {f"{home}/photos/private": "Permission denied"}
    assert (len(index), changes.moved) == (34, [])


def test_removed_pictures_stay_out_until_they_are_added(index, home):
    index.add(write_pictures(home / "photos/inner", [10]))
    assert len(index.remove("red0.png", "photos/blue3.png", home / "photos/inner").removed) == 5
    assert repr(index.update()) == "28 already in"
    assert_saved_and_aligned(index)
    assert len(index.add("photos").added) == 5


def test_entries_of_earlier_formats_answer_to_their_stems_and_lose_no_text(index, home):
    index.add("photos", captions="photos/metadata.csv")
    contents = read_contents(archive := index_archive("index"))
    short = Entries.of(entry[:7] for entry in contents.entries)
    write_contents(archive, dataclasses.replace(contents, entries=short))
    assert index.remove("red1").removed == [f"{home}/photos/red1.png"]
    edit_table("red2.png,red thing,red", "")
    edit_table("red3.png,red thing", "red3.png,")
    assert index.update().recaptioned == [f"{home}/photos/red3.png"]
    assert (index.find("red2.png").text, index.values("colour")["blue"]) == ("red thing", 10)


def test_a_doubtful_removal_removes_nothing(index, home):
    (home / "more").mkdir()
    picture("red", 50).save(home / "more/red0.png")
    index.add("more")
    for targets, message in [
        (["red1.png", "absent.png"], "'absent.png' is not in the index"),
        ([""], "'' is not in the index"),
        (["red0.png"], "give its path"),
        (["."], "no pictures"),
    ]:
        with pytest.raises(ValueError, match=message):
            index.remove(*targets)
    assert len(savh.open_index("index")) == 31


def test_a_refit_is_called_for_and_learns_new_words_from_stored_features(index, home):
    index.remove("red0.png", "green0.png", "blue0.png")
    with pytest.warns(UserWarning, match="refit is due.*unknown in the text of 3 new pictures"):
        index.add(write_pictures(home / "more", [10], "{colour}ish"))
    assert index.search(text="redish", k=1)[0].name == "red10.png"
    shutil.rmtree("photos")
    shutil.rmtree("more")
    index.refit(max_words=4)  # "thing" and the three colours
    assert index.search(text="redish", k=1)[0].name == "red10.png"
    with pytest.raises(ValueError, match="knows no word"):
        index.encode_text("redish")
    index.refit(max_words=99)
    saved = savh.open_index("index")
    assert saved.refit_due is None
    assert saved.encode_text("redish").shape == (1, 8)


def test_a_refit_is_due_when_a_fifth_of_the_pictures_are_new(index, home):
    index.add(write_pictures(home / "more", [10, 11]))
    assert index.refit_due is None
    with pytest.warns(UserWarning, match="did not see 9 of the 39 pictures"):
        index.add(write_pictures(home / "more", [10, 11, 12]))


def test_a_refit_can_change_the_method_and_the_length(index):
    index.refit(method="itq", n_bits=12)
    assert index.codes.shape == (30, 2)
    assert_saved_and_aligned(index)
    with pytest.raises(ValueError, match="'itq' has no hash function for text"):
        index.encode_text("red")
    assert index.search(text="red", k=1)[0].text == "red thing"
