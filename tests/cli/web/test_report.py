"""The report in a real headless Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from support.project import items

MARKUP = '</script><script>window.ran = 1</script><img src="x" onerror="window.ran = 1"><!-- $data'


@pytest.fixture
def page():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Chromium on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser.new_page()


def test_the_report_draws_searches_and_keeps_markup_as_text(project, repo, page):
    repo.commit({"a.json": items("apple", "pear", n=1), "b.json": items("held")}, "v1")
    repo.commit({"a.json": [*items("apple", n=2), {"id": MARKUP, MARKUP: MARKUP}], "b.json": "<b>"}, "v2")
    project.configure().extract()
    project.run("report", "--out", "out.html")
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := (project.path / "out.html").as_uri())

    bars = [bar.bounding_box() for bar in page.locator("#changes-chart .bar").all()]
    assert [round(bar["height"] / bars[1]["height"]) for bar in bars] == [3, 1, 1, 1]
    assert page.locator("#entities-chart polyline").count() == 1
    assert "b.json:1" in page.inner_text("#problems")
    assert page.locator(".change").count() == 6
    page.fill("#search", "APPLE v2")
    assert (
        page.inner_text(".change del"),
        page.inner_text(".change ins"),
        page.locator(".change").count(),
    ) == ("1", "2", 1)
    page.fill("#search", "onerror")
    assert page.inner_text(".change b") == MARKUP
    assert (page.evaluate("window.ran"), page.locator("img").count(), errors, requests) == (
        None,
        0,
        [],
        [address],
    )
