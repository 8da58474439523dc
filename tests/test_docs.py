import re
from pathlib import Path

import pytest

import savh_jax as savh
from savh_jax.cli import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), anchor


def test_every_public_name_and_command_is_listed():
    pages = (ROOT / "docs" / name for name in ("api.md", "own-methods.md"))
    listed = re.findall(r"`(\w+)`", "".join(page.read_text(encoding="utf-8") for page in pages))
    assert {*savh.__all__, *COMMANDS} - set(listed) == set()
