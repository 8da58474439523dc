import csv
import json
import os
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from savh_jax.data.pictures import list_pictures, read_collection
from tests.data.writers import write_files

NAMES = ("a.jpg", "b.PNG", "sub/é.jpg")
TEXTS = ("a cat, asleep", "NA", "007")
CLEAN = 'file_name,caption\na.jpg,"a cat, asleep"\nb.PNG,NA\nsub/é.jpg,007\n'


def make_folder(parent):
    return write_files(parent / "photos", dict.fromkeys(NAMES, ""))


@pytest.fixture
def photos(tmp_path):
    return make_folder(tmp_path)


def read(photos, content, name="table.csv", **options):
    return read_collection(photos, write_files(photos.parent, {name: content}) / name, **options)


def lines(records):
    return "\n".join(map(json.dumps, records))


def test_listing(photos):
    litter = ("._a.jpg", ".cache/c.jpg", "__MACOSX/a.jpg", "Thumbs.db", "notes.md", "dir.jpg/x.md")
    write_files(photos, dict.fromkeys(litter, ""))
    write_files(photos.parent, {"more/z.webp": ""})
    for link, target in {"alias": "sub", "up": "..", "self": "self", "more": "../more"}.items():
        (photos / link).symlink_to(target)
    os.mkfifo(photos / "pipe.jpg")
    assert list_pictures(photos) == ["a.jpg", "b.PNG", "more/z.webp", "sub/é.jpg"]
    collection = read_collection(photos)
    assert collection.ignored == ("dir.jpg/x.md", "notes.md", "self")
    assert (collection.has_text, collection.source) == (False, None)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\r,\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace('"', ""),
        CLEAN.replace("file_name,caption", " File Name,CAPTION "),
        CLEAN.replace("file_name,caption", "Bild,Beschreibung"),
        CLEAN.removeprefix("file_name,caption\n"),
        "Image\nMy photos, by name, 2024\nName,Ada\n\n" + CLEAN,
        CLEAN + CLEAN,
        unicodedata.normalize("NFD", CLEAN),
        CLEAN.replace("sub/", ".\\sub\\").replace("b.PNG", "B.png"),
        "sep=;\nfile_name;caption\na.jpg;a cat, asleep\nb.PNG;NA\nsub/é.jpg;007\n",
        "caption\tfile_name\na cat, asleep\ta.jpg\nNA\tb.PNG\n007\tsub/é.jpg\n",
        'file_name, caption\na.jpg, "a cat, asleep"\nb.PNG, NA\nsub/é.jpg, 007\n',
        "id,year,title\na,2011,a cat, asleep\nb,2012,NA\né,,007\n",
        "image_name| number| comment\na.jpg| 0| a cat, asleep\nb.PNG| 0| NA\nsub/é.jpg| 0| 007",
        "path,text\nC:\\x\\a.jpg,a cat, asleep\nC:\\x\\b.PNG,NA\nC:\\x\\sub\\é.jpg,007\n",
        "file_name,tags\na.jpg,\"['a cat', 'asleep']\"\nb.PNG,['NA']\nsub/é.jpg,['007']\n",
    ],
)
def test_tables_as_people_save_them(photos, content):
    collection = read(photos, content)
    assert (collection.names, collection.texts, collection.unmatched) == (NAMES, TEXTS, ())


@given(
    texts=st.tuples(*[st.text('ab ,;|"\t\n猫😀', max_size=8)] * 3),
    separator=st.sampled_from(",;\t|"),
)
def test_any_caption_survives(tmp_path_factory, texts, separator):
    photos = make_folder(tmp_path_factory.getbasetemp())
    with (photos / "metadata.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [("file_name", "text"), *zip(NAMES, texts, strict=True)]
        csv.writer(file, delimiter=separator).writerows(rows)
    assert read_collection(photos).texts == tuple(text.strip() for text in texts)


def test_a_script_need_not_quote_between_tabs(photos):
    content = 'file\ttext\na.jpg\t"Night" by Ada\nb.PNG\ta 12" record\n'
    assert read(photos, content).texts == ('"Night" by Ada', 'a 12" record', "")


def test_json_in_its_usual_shapes(photos):
    pairs = dict(zip(NAMES, (["a cat", "asleep"], "NA", "007"), strict=True))
    records = [{"File_Name": name, "text": text} for name, text in pairs.items()]
    assert read(photos, lines(records), "a.jsonl").texts == TEXTS
    for document in (records, {"data": records}, pairs):
        assert read(photos, json.dumps(document), "a.json").texts == TEXTS
    odd = zip(NAMES, (1.50, float("nan"), "cut \ud83d"), strict=True)
    content = lines({"file_name": name, "text": text} for name, text in odd)
    assert read(photos, content, "a.jsonl").texts == ("1.5", "", "cut ?")


def test_coco(photos):
    notes = [(7, "A cat."), (9, "Gone."), (7, "It sleeps. \n"), (8, "Lost.")]
    document = {
        "images": [{"id": 7, "file_name": "a.jpg"}, {"id": 9, "file_name": "gone.jpg"}],
        "annotations": [{"id": 1, "image_id": number, "caption": text} for number, text in notes],
    }
    collection = read(photos, json.dumps(document), "captions_val.json")
    assert collection.texts == ("A cat.\nIt sleeps.", "", "")
    assert collection.unmatched == ("gone.jpg", "(image_id 8)")
    assert collection.without_text == NAMES[1:]


def test_text_files_beside_the_pictures_or_in_their_own_folder(photos):
    files = dict(zip(("a.txt", "b.PNG.txt", "sub/e\u0301.TXT"), TEXTS, strict=True))
    assert read_collection(photos, write_files(photos.parent / "texts", files)).texts == TEXTS
    collection = read_collection(write_files(photos, files | {"gone.txt": "x"}))
    assert (collection.texts, collection.unmatched) == (TEXTS, ("gone.txt",))


def test_tables_are_found_in_each_subfolder(photos):
    files = {
        "metadata.csv": "file_name,text\na.jpg,top\n",
        "sub/a.jpg": "",
        "sub/Metadata.jsonl": lines({"file_name": n, "text": "below"} for n in ("a.jpg", "b.PNG")),
    }
    collection = read_collection(write_files(photos, files))
    assert collection.texts == ("top", "", "below", "")
    assert (collection.unmatched, collection.ignored) == (("sub/b.PNG",), ())
    with pytest.raises(ValueError, match="has both"):
        read_collection(write_files(photos, {"metadata.tsv": ""}))


def test_a_table_with_another_name_is_pointed_out(photos):
    with pytest.warns(UserWarning, match=r"styles\.csv.*--captions"):
        read_collection(write_files(photos, {"styles.csv": CLEAN}))


def test_columns(photos):
    content = "pic,title,tags,kind,note\na.jpg,A cat,fur,pet,x\nb.PNG,,sky,view,y\nsub/é.jpg,,,pet,"
    assert read(photos, content).texts == ("A cat\nfur", "sky", "")
    collection = read(
        photos, content, file_column="Pic", text_column="note,tags", label_column="kind"
    )
    assert collection.texts == ("x\nfur", "y\nsky", "")
    assert collection.labels.tolist() == ["pet", "view", "pet"]
    assert read(photos, content, label_column="tags").texts == ("A cat", "", "")


def test_several_labels_or_none_give_a_matrix(photos):
    content = "file_name,label\na.jpg,pet\na.jpg,cat\nb.PNG,pet\n"
    collection = read(photos, content, label_column="label")
    assert collection.label_names == ("cat", "pet")
    assert collection.labels.tolist() == [[1, 1], [0, 1], [0, 0]]


@pytest.mark.parametrize(
    ("rows", "texts"),
    [
        ("a.jpg,right\nother/b.PNG,wrong\né.jpg,wrong", ("right", "", "")),
        ("D:\\photos\\a.jpg,right\nD:\\old\\a.jpg,wrong\nD:\\old\\b.PNG,wrong", ("right", "", "")),
        ("A.JPG,right\nreal/b.PNG,wrong", ("right", "", "")),
    ],
)
def test_text_for_a_namesake_elsewhere_is_not_used(photos, rows, texts):
    write_files(photos.parent, {"real/b.PNG": ""})
    assert read(photos, f"file_name,text\n{rows}").texts == texts


def test_names_that_differ_only_in_case_or_unicode_form_stay_apart(photos):
    write_files(photos, {"A.jpg": "", "sub/e\u0301.jpg": ""})
    names = list_pictures(photos)
    table = "file_name,text\n" + "".join(f"{name},{row}\n" for row, name in enumerate(names))
    assert read(photos, table).texts == tuple(map(str, range(len(names))))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN.encode("cp1252"), {}, "not UTF-8"),
        (CLEAN.encode("utf-16-le"), {}, "not UTF-8"),
        ("", {}, "has no rows"),
        ('file_name,text\na.jpg,"cut sh', {}, "line 2 has a quotation mark"),
        ('file_name,text\na.jpg,"open\nb.PNG,a 12"\n', {}, "line 2 opens a quotation mark"),
        ("file_name,text,year\na.jpg,a cat, asleep,2011\n", {}, "line 2 has 4 cells"),
        ("file_name,label\na.jpg,cat\n", {}, "'file_name', 'label'.*--text-column"),
        ("number,text\n1,cat\n", {}, "--file-column"),
        ("file_name,text,Text\na.jpg,x,y\n", {}, "more than one column named 'text'"),
        (CLEAN, {"text_column": "title"}, "no column named 'title'"),
        ("file_name,text\nx.jpg,cat\n", {}, "none of the pictures.*'x.jpg'.*'a.jpg'"),
        ("file,text\nC:/x/a.jpg,1\nC:/y/a.jpg,2\n", {}, "either could be 'a.jpg'"),
        ("file,kind\na.jpg,dog\nb.PNG,Dog.\n", {"label_column": "kind"}, "'dog' and 'Dog.'"),
        ("file,kind\na.jpg,\n", {"label_column": "kind"}, "is empty"),
        ('{"file": "a.jpg"}\n{"file": ', {"name": "a.jsonl"}, "line 2.*not valid JSON"),
        ('{"file": "a.jpg", "text": {"en": "x"}}', {"name": "a.jsonl"}, "must be text"),
        ('{"images": [], "annotations": [{"image_id": 1}]}', {"name": "a.json"}, "no 'caption'"),
        ("[" * 100_000, {"name": "a.json"}, "nested too deeply"),
        ("PK", {"name": "a.xlsx"}, "a.xlsx cannot be read"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_are_named(photos, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(photos, content, **options)


def test_a_bare_name_that_fits_two_pictures_is_refused(photos):
    with pytest.raises(ValueError, match=r"could be 'other/é\.jpg' or 'sub/é\.jpg'"):
        read(write_files(photos, {"other/é.jpg": ""}), "file_name,text\né.jpg,x\n")


def test_missing_inputs(photos, tmp_path):
    with pytest.raises(FileNotFoundError, match="no folder"):
        read_collection(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="no caption file"):
        read_collection(photos, tmp_path / "absent.csv")
    with pytest.raises(ValueError, match=r"--label-column\) needs a table"):
        read_collection(photos, label_column="kind")
    with pytest.raises(ValueError, match="holds no pictures"):
        read_collection(write_files(tmp_path / "none", {"a.md": ""}))


@pytest.mark.parametrize("start", ["", "mirflickr"])
def test_mirflickr(tmp_path, start):
    files = {f"mirflickr/im{number}.jpg": "" for number in (1, 2, 10)}
    tags = {1: "sky\r\nblue\r\n", 2: "", 10: "dog\r\n", 11: "gone\r\n"}
    files |= {f"mirflickr/meta/tags/tags{number}.txt": text for number, text in tags.items()}
    files["mirflickr/meta/tags_raw/tags2.txt"] = "Not These"
    labels = {"sky": "1\n10\n", "dog": "10\n", "dog_r1": "2\n", "README": "About the labels"}
    files |= {f"annotations_v080/{name}.txt": text for name, text in labels.items()}
    files["annotations_v080/dog.TXT"] = files.pop("annotations_v080/dog.txt")
    collection = read_collection(write_files(tmp_path, files) / start)
    assert [path.name for path in collection.paths] == ["im1.jpg", "im2.jpg", "im10.jpg"]
    assert collection.texts == ("sky, blue", "", "dog")
    assert collection.label_names == ("dog", "sky")
    assert collection.labels.tolist() == [[0, 1], [0, 0], [1, 1]]
    assert collection.unmatched == ("im11.jpg",)
