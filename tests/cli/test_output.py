import io
import json
import sys
import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from savh_jax.cli import main
from savh_jax.cli.output import print_json, print_table, printable, set_up_streams

HOSTILE = "猫\x1b]0;title\x07\x9b2J\r\n.png"


def has_control(text):
    return any(unicodedata.category(character) in ("Cc", "Cs", "Zl") for character in text)


def test_codes_are_shown_and_line_breaks_are_spaces():
    assert printable(HOSTILE) == "猫\\x1b]0;title\\x07\\x9b2J  .png"


@given(st.text(st.characters(exclude_categories=())))
def test_any_text_becomes_one_harmless_line(text):
    assert not has_control(printable(text))
    assert printable(text) == text or not text.isprintable()


def test_no_output_carries_a_code(capsys):
    print_table([{"name": HOSTILE}], title=HOSTILE)
    print_json(HOSTILE)
    assert main(["info", HOSTILE]) == 2
    out, err = capsys.readouterr()
    assert json.loads(out.splitlines()[-1]) == HOSTILE
    assert "\\x1b]0;title" in err
    assert not has_control((out + err).replace("\n", ""))


def test_a_file_gets_utf_8_in_any_locale(monkeypatch):
    file = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", file)
    set_up_streams()
    print_json("é猫")
    file.flush()
    assert file.buffer.getvalue().decode().strip() == '"é猫"'
