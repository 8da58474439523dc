import csv
import sys
import zipfile

import pandas as pd
import pytest

from savh_jax.data.folders import is_picture_name
from savh_jax.data.readers.tables import column_key, read_table

FRAME = pd.DataFrame({"file_name": ["a.jpg", "b.jpg"], "text": ["NA", "007"], "year": [2011, 2012]})
ROWS = [
    {"file_name": "a.jpg", "text": "NA", "year": "2011"},
    {"file_name": "b.jpg", "text": "007", "year": "2012"},
]
SHOP = "id,use,title{0}\n1,Casual,A plain blue shirt{0}\n2,Sports,Run,Jump,Swim cap\n"


def read(path, content=None):
    if content is not None:
        path.write_text(content, encoding="utf-8")
    return read_table(path, lambda cell: column_key(cell) in ("id", "filename"), is_picture_name)


def test_parquet_keeps_text_lists_and_a_named_index(tmp_path):
    FRAME.assign(tags=[["x", "y"], None]).set_index("file_name").to_parquet(tmp_path / "a.parquet")
    expected = [ROWS[0] | {"tags": ["x", "y"]}, ROWS[1] | {"tags": None}]
    assert read(tmp_path / "a.parquet").rows == expected


def test_a_workbook_with_a_title_and_a_second_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        FRAME.to_excel(book, sheet_name="photos", index=False, startrow=2)
        book.sheets["photos"].write(0, 0, "My photos")
        FRAME.to_excel(book, sheet_name="old")
    with pytest.warns(UserWarning, match="'photos', and not.*'old'"):
        assert read(tmp_path / "a.xlsx").rows == ROWS


@pytest.mark.parametrize(
    ("name", "module"), [("a.parquet", "pyarrow.parquet"), ("a.xlsx", "python_calamine")]
)
def test_a_missing_library_is_named(tmp_path, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install '\.\[tables\]'"):
        read(tmp_path / name, "x")


@pytest.mark.filterwarnings("error")
def test_text_that_spills_past_the_last_name_is_joined(tmp_path):
    assert read(tmp_path / "a.csv", SHOP.format(",,")).rows[1]["title"] == "Run,Jump,Swim cap"
    with pytest.warns(UserWarning, match="line 3 has 5 cells.*taken as 'title'"):
        assert read(tmp_path / "a.csv", SHOP.format("")).rows[1]["title"] == "Run,Jump,Swim cap"
    with pytest.raises(ValueError, match="line 4 has 4 cells"):
        read(tmp_path / "a.csv", 'id,title,year\n1,"Two\nlines",2011\n2,Run,Jump,2012\n')


def test_one_huge_row_is_refused_before_the_others_are_filled_out(tmp_path):
    with pytest.raises(ValueError, match="a row of 10,001 cells"):
        read(tmp_path / "a.csv", "id,title\n" + "1,x\n" * 10_000 + "2," * 10_000)


def test_the_shop_table_loses_no_text(tmp_path, data_dir):
    with zipfile.ZipFile(data_dir / "shop_pictures.zip") as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("styles.csv"))
        text = archive.read(name).decode()
    titles = [",".join(row[9:]).rstrip(",") for row in csv.reader(text.splitlines()[1:])]
    rows = read(tmp_path / "styles.csv", text).rows
    assert [row.get("productDisplayName", "") for row in rows] == titles
