import re
import shutil

import pytest

from tests.pictures.serving.conftest import MARKUP

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
expect.set_options(timeout=60_000)

DROP = """([bytes, name]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if (program := next(found, None)) is None:
        pytest.skip("the page's tests need Chromium or Chrome on PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """A tab in which no script fails, and nothing is refused by the content policy."""
    with browser.new_page() as page:
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Policy" in line.text and problems.append(line.text))
        yield page
    assert not problems


def button(page, name):
    return page.get_by_role("button", name=name).first


def test_a_visit(page, serve, index, home):
    page.goto(f"http://127.0.0.1:{serve(index).port}/")
    cards, status = page.locator("#results li"), page.get_by_role("status")
    expect(cards).to_have_count(30)
    expect(cards.first.locator("img")).to_have_js_property("naturalWidth", 40)

    page.get_by_role("searchbox").fill("gren")
    page.keyboard.press("Enter")
    expect(status).to_contain_text("Read “gren” as “green”")
    expect(cards.first).to_contain_text("green thing")

    button(cards.first, "More like this").click()
    expect(button(page, "Remove: Like green")).to_be_visible()
    expect(cards).to_have_count(29)
    page.locator("summary", has_text="colour").click()
    page.get_by_role("checkbox", name="red 10").check()
    expect(cards).to_have_text([re.compile("red thing")] * 10)
    page.reload()
    expect(cards).to_have_count(10)
    button(page, "Remove: colour: red").click()
    expect(cards).to_have_count(29)

    page.evaluate(DROP, [list((home / "photos" / "blue3.png").read_bytes()), "mine.png"])
    expect(button(page, "Remove: mine.png")).to_be_visible()
    button(cards.first, "blue thing").click()
    expect(page.get_by_role("dialog", name="blue3.png")).to_be_visible()
    page.keyboard.press("Escape")

    page.locator("#file").set_input_files(home / "photos" / "metadata.csv")
    expect(page.get_by_role("alert")).to_contain_text("not in a known picture format")
    page.go_back()
    expect(cards).to_have_count(30)
    expect(page.get_by_role("alert")).to_be_hidden()

    index.remove("blue3.png")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(cards).to_have_count(29)


def test_own_embeddings_show_their_markup_as_text(page, serve, embeddings):
    page.goto(f"http://127.0.0.1:{serve(embeddings).port}/")
    cards = page.locator("#results li")
    expect(cards).to_have_count(48)
    expect(button(page, "By picture")).to_be_hidden()
    button(page, "Show more").click()
    expect(cards).to_have_count(60)
    expect(button(page, "Show more")).to_be_hidden()

    button(cards.first, MARKUP).click()
    expect(page.locator("#caption")).to_have_text(MARKUP)
    button(page.locator("dt:text('size') + dd"), MARKUP).click()
    expect(cards).to_have_count(2)
    expect(page.locator("img, b, i")).to_have_count(0)
