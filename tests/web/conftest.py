import shutil
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect, sync_playwright

from sensegate.pipelines.config import load_config
from sensegate.web.server import Dashboard
from tests.broker import PATIENCE_S
from tests.needs import need
from tests.web.home import PIPELINES, Home


@pytest.fixture
def servers():
    """Closing it stops the dashboards that a test has started."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(servers):
    """Starts a dashboard for a gateway's config, and gives its address."""

    def start(config, **options):
        dashboard = Dashboard(load_config(config), config, **options)
        return servers.enter_context(dashboard.in_background())

    return start


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    names = {"Ann": "w1", "Bea": "w2", "Cy": "w3", "Di": "w4", "Mrs Müller": "w5", "Flo": "w6"}
    with closing(Home(tmp_path_factory.mktemp("home"), names)) as home:
        yield home


@pytest.fixture
def home(shared_home, serve):
    """One gateway serves many tests, so each takes devices of its own. `url` is a new dashboard."""
    shared_home.url = serve(shared_home.gateway.config)
    yield shared_home
    shared_home.end_all_alarms()


@pytest.fixture
def own_home(tmp_path):
    """For a test that needs an empty gateway, or that stops it."""
    pipelines = {name: PIPELINES[name] for name in ("fall", "rooms")}
    with closing(Home(tmp_path, pipelines=pipelines)) as home:
        yield home


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: Playwright's event loop would break other tests' asyncio.run."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    need(program, "Chromium")
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A tab that fails its test if a script throws, is blocked, or reaches beyond loopback."""
    context = browser.new_context(timezone_id="Asia/Tokyo", locale="en-GB")
    context.set_default_timeout(PATIENCE_S * 1000)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    yield page
    context.close()
    assert not faults
