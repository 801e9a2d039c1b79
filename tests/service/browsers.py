"""Chromium, for the tests of the pages."""

import os
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 360, "height": 740}


@contextmanager
def chromium():
    program = os.environ.get("GPUPLAN_TEST_CHROMIUM")
    if not program:
        pytest.skip("set GPUPLAN_TEST_CHROMIUM to the path of Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@contextmanager
def tab(browser, password, refusals=False):
    """The password is typed only when Chromium itself asks for one, as a person would.

    It fails its test on a console error or a dialog, or if it asks another origin for anything. With `refusals`, a page
    may have a status of 4xx.
    """
    page = browser.new_page(viewport=DESKTOP, http_credentials={"username": "anyone", "password": password})
    page.set_default_timeout(30_000)
    expect.set_options(timeout=30_000)
    troubles, origins = [], set()
    page.on("console", lambda message: troubles.append(message.text))
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: origins.add(request.url.split("/")[2]))
    yield page
    page.close()
    troubles = [trouble for trouble in troubles if not (refusals and "responded with a status of 4" in trouble)]
    assert (troubles, len(origins)) == ([], 1)


def overflowing(page):
    """The elements that reach past the screen's edge, are cut off, or scroll sideways."""
    return page.evaluate(
        """() => [...document.querySelectorAll("body *:not(svg *)")].filter(element => {
            const clips = getComputedStyle(element).overflowX != "visible";
            const cut = clips && element.scrollWidth > element.clientWidth + 1;
            const plain = !["INPUT", "SELECT", "svg"].includes(element.tagName);
            return element.getBoundingClientRect().right > innerWidth + 1 || (cut && plain);
        }).map(element => element.outerHTML.slice(0, 100))"""
    )
