"""The reports in a real browser."""

from importlib.resources import files
from shutil import which

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import fedfair

pytestmark = [pytest.mark.slow, pytest.mark.figures]
HOSTILE = "<script>alert(1)</script>"
CUT_OFF = """[...document.querySelectorAll('.scroll, .cards, pre')]
    .filter(box => box.scrollWidth > box.clientWidth + 1 || box.scrollHeight > box.clientHeight + 1)
    .map(box => box.innerText.slice(0, 80))"""
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def look():
    """`look(folder)` yields the report at a desktop's and a phone's width, once it is known to be sound there."""
    if not (chromium := which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)

        def pages(folder):
            for width in (1280, 360):
                page, events = browser.new_page(viewport={"width": width, "height": 800}), []
                for kind in ("dialog", "pageerror", "console", "request"):
                    page.on(kind, lambda event, events=events: events.append(getattr(event, "url", event)))
                page.goto(address := (folder / "report.html").resolve().as_uri())
                page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
                assert events == [address]
                assert page.locator("script").count() == 0
                assert page.evaluate("document.documentElement.scrollWidth") <= width
                assert page.evaluate("document.images.length && [...document.images].every(i => i.naturalWidth)")
                yield page
                page.set_viewport_size({"width": 700, "height": 1000})  # the printed width of A4
                page.emulate_media(media="print")
                assert not page.evaluate(CUT_OFF)

        yield pages


def test_three_named_members(look):
    table = pd.read_csv(files("fedfair.data.bundled") / "made_up_loans.csv")
    table["site"] = [[HOSTILE, "=1+1", "Zürich & Co"][row % 3] for row in range(len(table))]
    table.to_csv("loans.csv", index=False)
    job = {"label": "approved", "sensitive": "sex", "partition": "column:site", "rounds": 4, "leave": "all"}
    comparison = fedfair.compare(dataset="loans.csv", strategy="fedavg,assured", seeds=2, **job)
    for folder in (comparison.path, comparison.runs[0].path):
        for page in look(folder):
            assert set(page.locator(".card b").all_inner_texts()) == {HOSTILE, "=1+1", "Zürich & Co"}
            assert page.locator("#findings").bounding_box()["y"] < 200
            assert page.locator(".decision td:first-child").count() == 3
            last_row = page.locator(".decision tbody tr").last.bounding_box()
            assert last_row["y"] + last_row["height"] < 800
            for words in ("pooled every member's data on one machine", "How do my groups fare?", "without you"):
                assert words in page.inner_text("body")


def test_two_hundred_members(look):
    for page in look(fedfair.run(strategy="assured", clients=200, model="logistic", rounds=2).path):
        assert page.locator(".card").count() == 200
        assert page.locator(".decision tbody tr").count() == 200
        assert page.evaluate("document.documentElement.scrollHeight") < 10_000


def test_an_acquisition(look):
    for page in look(fedfair.acquire("made-up-loans").path):
        assert "The kind of rows to collect" in page.inner_text("body")
