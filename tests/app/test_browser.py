"""The pages in headless Chromium."""

import os
import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from support import DATA, blobs, table

import bayesclf as bc

SECTIONS = [
    *("answer", "data", "comparison", "parameters", "calibration", "decisions", "uncertain"),
    *("novel", "diagnostics", "priors", "versions"),
]
# Chromium's own traffic would hide any of the page's.
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (CHROMIUM or os.environ.get("CI")), reason="needs Chromium"),
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


def check(browser, path, least_images):
    """What any of our pages must do, with everything unfolded. Gives the last of the tabs."""
    for width in (1280, 360):
        page = browser.new_page(viewport={"width": width, "height": 800})
        requests, complaints = [], []
        page.on("request", requests.append)
        page.on("console", complaints.append)
        page.on("dialog", complaints.append)
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert page.evaluate("[...document.links].every(a => document.querySelector(a.hash))")
        images = page.evaluate("[...document.images].map(i => [i.naturalWidth, i.width, i.alt])")
        assert len(images) >= least_images
        assert all(natural > 0 and 300 < shown <= width and alt for natural, shown, alt in images)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert "could not be" not in page.inner_text("body")
        assert [r.url for r in requests if not r.url.startswith("data:")] == [path.as_uri()]
        assert not complaints
    return page


def sheets(page, paper):
    return len(re.findall(rb"/Type /Page\b", page.pdf(format=paper)))


def check_report(browser, path, least_images):
    page = check(browser, path, least_images)
    words = page.inner_text("body")
    assert page.evaluate("[...document.querySelectorAll('section')].map(s => s.id)") == SECTIONS
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto(path.as_uri())
    first = page.locator("#summary").bounding_box()
    assert first["y"] + first["height"] < 2 * 800
    assert not any(page.locator(f"#{anchor}").is_visible() for anchor in SECTIONS)
    assert (sheets(page, "A4"), sheets(page, "Letter")) == (1, 1)
    # A link unfolds its section, which then prints on a sheet of its own.
    page.click("#summary .trust a")
    assert page.locator("#answer").is_visible()
    assert sheets(page, "A4") == 2
    page = browser.new_page()
    page.goto(f"{path.as_uri()}#priors")
    expect(page.locator("#priors")).to_be_in_viewport()
    return words


@pytest.mark.nuts
def test_the_demo(browser, command, tmp_path):
    assert command("demo", "--out", tmp_path / "demo.html")[0] == 0
    words = check_report(browser, tmp_path / "demo.html", least_images=14)
    assert "Kristen Gorman" in words
    assert "R-hat" in words


def test_fifteen_classes_with_long_and_hostile_names(browser, tmp_path):
    x, y = blobs(15, 2, rows=300)
    X = pd.DataFrame(x, columns=["<script>alert(1)</script>", "a_long_name_" * 12 + "身長"])
    labels = pd.Series([f"<img src=//localhost/{k}>{'W' * 40}" for k in y], name="N" * 90)
    bc.report(X, labels, models=["lda"], out=tmp_path / "page.html", progress=False)
    assert "<script>alert(1)</script>" in check_report(
        browser, tmp_path / "page.html", least_images=9
    )


def test_a_validation(browser, tmp_path):
    X, y = table("pima_test")
    fitted = bc.LogisticRegression().fit(*table("pima_train"))
    loss = bc.LossMatrix.read(DATA / "pima_loss.csv")
    bc.validate(fitted, X, y, loss=loss, by=X["age"] > 30).save(tmp_path / "page.html")
    page = check(browser, tmp_path / "page.html", least_images=4)
    assert page.locator(".cards .card").count() == 5
    assert 1 < sheets(page, "A4") <= 6
