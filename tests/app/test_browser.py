"""The report in headless Chromium."""

import os
import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from support import blobs

import bayesclf as bc

SECTIONS = (
    "answer data comparison parameters calibration decisions uncertain novel diagnostics priors "
    "versions"
)
# Chromium's own traffic would hide any of the page's.
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")

pytestmark = pytest.mark.skipif(not (CHROMIUM or os.environ.get("CI")), reason="needs Chromium")


def check(path, least_images):
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        for width in (1280, 360):
            page, requests, complaints = (
                browser.new_page(viewport={"width": width, "height": 800}),
                [],
                [],
            )
            page.on("request", requests.append)
            page.on("console", complaints.append)
            page.on("dialog", complaints.append)
            page.goto(path.as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
            assert (
                page.evaluate("[...document.querySelectorAll('section')].map(s => s.id)")
                == SECTIONS.split()
            )
            assert page.evaluate("[...document.links].every(a => document.querySelector(a.hash))")
            images = page.evaluate(
                "[...document.images].map(i => [i.naturalWidth, i.width, i.alt])"
            )
            assert len(images) >= least_images
            assert all(
                natural > 0 and 300 < shown <= width and alt for natural, shown, alt in images
            )
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert "could not be" not in page.inner_text("body")
            assert [r.url for r in requests if not r.url.startswith("data:")] == [path.as_uri()]
            assert not complaints
        return page.inner_text("body")


@pytest.mark.nuts
def test_the_demo(command, tmp_path):
    assert command("demo", "--out", tmp_path / "demo.html")[0] == 0
    words = check(tmp_path / "demo.html", least_images=14)
    assert "Kristen Gorman" in words
    assert "R-hat" in words


def test_fifteen_classes_with_long_and_hostile_names(tmp_path):
    x, y = blobs(15, 2, rows=300)
    X = pd.DataFrame(x, columns=["<script>alert(1)</script>", "a_long_name_" * 12 + "身長"])
    labels = pd.Series([f"<img src=//localhost/{k}>{'W' * 40}" for k in y], name="N" * 90)
    bc.report(X, labels, models=["lda"], out=tmp_path / "page.html", progress=False)
    assert "<script>alert(1)</script>" in check(tmp_path / "page.html", least_images=9)
