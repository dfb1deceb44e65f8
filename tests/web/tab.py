"""Questions that tests ask of a browser's tab."""

import time

from playwright.sync_api import expect

PHONE = {"width": 360, "height": 740}


def drawn(page, name):
    """The traces that Plotly drew in a chart, by name."""
    chart = page.get_by_role("img", name=name).first
    expect(chart.locator("path.js-line").first).to_be_attached()
    return {trace["name"]: trace for trace in chart.evaluate("element => element.data")}


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def tokyo(t):
    """The time of day as the tests' browser shows it."""
    return time.strftime("%H:%M:%S", time.gmtime(round(t, 3) + 9 * 3600))


def button(within, name):
    return within.get_by_role("button", name=name)


def at(url, path):
    """The address of another page of a dashboard, with its token."""
    origin, _, token = url.partition("/?")
    return f"{origin}{path}{'&' if '?' in path else '?'}{token}"
