"""A real server and a real browser. Every test fails on a request that leaves the machine, or on a traceback."""

import re
import secrets
import shutil
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

import finefield as ff
from finefield.io import project as files
from finefield.report import document
from finefield.ui.boundary import UNEXPECTED
from tests.browser.viewing import GRID, study_on
from tests.servers import FINEFIELD, Server

PATIENCE = 90_000  # milliseconds; only a failing test waits this long
SIGNS_OF_A_FAULT = (UNEXPECTED, "Traceback (most recent", "BidiComponent Error")
# Most of a test's time goes on loading scripts, and its tab closes before optimising them would pay.
# Tabs share one process, so that each finds the scripts that an earlier one compiled.
THRIFT = [
    "--process-per-site",
    "--renderer-process-limit=1",
    "--disable-site-isolation-trials",
    "--js-flags=--no-turbofan --no-maglev --single-threaded-gc --min-semi-space-size=64 --no-flush-bytecode",
    "--disable-smooth-scrolling",
    "--disable-gpu-compositing",
]
_UNPACKED = """async () => {
    const waiting = () => [...document.querySelectorAll("#ff-live, .chart")].some((each) => !each.viewer && !each.data);
    for (let frames = 0; waiting() && frames < 1800; frames++) await new Promise(requestAnimationFrame);
}"""
expect.set_options(timeout=PATIENCE)


class Dashboard:
    def __init__(self, context, server):
        self.context, self.server = context, server
        self.tabs, self.faults = [], []
        context.request.get(server.link)  # for the cookie

    def open(self, page="", study=None, emulator=None, project=None, width=1280, dark=False):
        """A new browser session on `page`, in a project of its own; given no data, as a newcomer arrives."""
        if study is None and emulator is None and project is None:
            return self.visit(f"{self.server.url}/{page}", width, dark)
        name, project = secrets.token_hex(6), project or files.Project(study=study)
        project = project if emulator is None else project.with_emulator(emulator)
        files.update(self.server.workspace / f"{name}.h5", lambda _: project)
        return self.visit(f"{self.server.url}/{page}?project={name}", width, dark)

    def visit(self, url, width=1280, dark=False):
        tab = self.context.new_page()
        self.tabs.append(tab)
        tab.set_viewport_size({"width": width, "height": 900})
        tab.emulate_media(color_scheme="dark" if dark else "light")
        tab.on("request", lambda request: self._check_url(request.url))
        tab.on("websocket", lambda socket: self._check_url(socket.url))
        tab.on("pageerror", lambda error: self.faults.append(f"script error: {error}"))
        # The server's policy stops an outside request before it is made; the attempt is the fault.
        tab.on("console", lambda line: "Content Security Policy" in line.text and self.faults.append(line.text))
        tab.goto(url)
        self.settle(tab)
        return tab

    def settle(self, tab):
        """Wait until the page's script has run, and the page has stayed at rest for a moment.

        While an expander opens, what is in it moves under the pointer, so that a double click may meet two cells.
        """
        tab.wait_for_function(
            """() => new Promise(resolve => {
                const resting = '[data-test-script-state=notRunning] [data-testid=stPageLink]';
                const moving = each => each.playState == 'running' && isFinite(each.effect.getComputedTiming().endTime);
                let calm = 0;
                const timer = setInterval(() => {
                    calm = document.querySelector(resting) && !document.getAnimations().some(moving) ? calm + 1 : 0;
                    if (calm >= 6) { clearInterval(timer); resolve(true); }
                }, 30);
            })"""
        )
        self._check_page(tab)

    def reload(self, tab):
        """Tables are drawn last, and until then what is under them moves away from the pointer."""
        tab.reload()
        self.settle(tab)
        for table in tab.get_by_test_id("stDataFrame").filter(visible=True).all():
            expect(table.locator("canvas").first).to_be_attached()

    def goto(self, tab, title):
        tab.get_by_test_id("stSidebar").get_by_role("link", name=re.compile(f"{title}$")).click()
        expect(tab).to_have_title(re.compile(f"^{title}"))
        self.settle(tab)

    def path(self, tab):
        return self.server.workspace / f"{parse_qs(urlsplit(tab.url).query)['project'][0]}.h5"

    def project(self, tab):
        return files.read(self.path(tab), fresh=True)

    def close(self):
        for tab in self.tabs:
            if not tab.is_closed():
                self._check_page(tab)
                tab.close()

    def _check_url(self, url):
        parts = urlsplit(url)
        if parts.scheme not in ("blob", "data", "file") and parts.hostname not in ("127.0.0.1", "localhost"):
            self.faults.append(f"outside request: {url}")

    def _check_page(self, tab):
        text = tab.locator("body").inner_text()
        if tab.get_by_test_id("stException").count() or any(sign in text for sign in SIGNS_OF_A_FAULT):
            self.faults.append(f"error on {tab.url}:\n{text[:1000]}\n{self.server.log()[-3000:]}")


@pytest.fixture(scope="session")
def chromium():
    """Playwright's launcher, and the path of the Chromium to launch."""
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("the browser tests need Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium, path


@pytest.fixture(scope="session")
def browser(chromium):
    launcher, path = chromium
    return launcher.launch(executable_path=path)


@pytest.fixture(scope="session")
def server(chromium, tmp_path_factory, searches, pytestconfig):
    prelude = f"import sys; sys.path.append({str(pytestconfig.rootpath)!r}); from tests.searches import remember; "
    command = [*FINEFIELD[:-1], f"{prelude}remember({str(searches)!r}); {FINEFIELD[-1]}", "--no-browser", "--port", "0"]
    with Server(tmp_path_factory.mktemp("workspace"), command) as running:
        yield running


@pytest.fixture(scope="session")
def context(chromium, server, tmp_path_factory):
    """One profile on disk, since only that keeps compiled scripts. Each tab is still a session of its own."""
    launcher, path = chromium
    profile = tmp_path_factory.mktemp("profile")
    shared = launcher.launch_persistent_context(profile, executable_path=path, args=THRIFT, reduced_motion="reduce")
    shared.set_default_timeout(PATIENCE)
    # This tab stays open, or the process would end with each test's last tab.
    shared.pages[0].goto(f"{server.url}/_stcore/health?token={server.token}")
    return shared


@pytest.fixture
def dashboard(context, server):
    board, logged = Dashboard(context, server), len(server.log())
    yield board
    board.close()
    assert not board.faults, "\n".join(board.faults)
    assert UNEXPECTED not in server.log()[logged:], server.log()[logged:]


@pytest.fixture(scope="module")
def pages(browser, tmp_path_factory):
    """Opens an emulator's viewer, or a whole page, from a file. Any request or script error fails the tests."""
    tab, folder, faults = browser.new_page(viewport={"width": 1280, "height": 900}), tmp_path_factory.mktemp("v"), []
    tab.on("pageerror", lambda error: faults.append(error.stack))
    tab.on("console", lambda line: line.type == "error" and faults.append(line.text))
    tab.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request.url))

    def opened(shown):
        faults.clear()
        (folder / "page.html").write_text(
            shown if isinstance(shown, str) else document.page("", document.live(shown)), "utf-8"
        )
        tab.goto((folder / "page.html").as_uri())
        tab.evaluate(_UNPACKED)
        assert not faults
        return tab

    yield opened, faults
    tab.close()


@pytest.fixture
def show(pages):
    opened, faults = pages
    yield opened
    assert not faults


@pytest.fixture(scope="session")
def plane():
    return ff.fit(study_on(GRID))
