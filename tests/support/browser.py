"""The real app in a real browser, for tests, benchmarks and screenshots."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright
from streamlit.proto.BackMsg_pb2 import BackMsg

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT = 60  # seconds; only a failure waits this long
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_RIGHT = "part => part.getBoundingClientRect().right"
# A scroll closes an open list, so none may be left to come. An expander has a pinned height while
# it unfolds, and at the end it snaps back to that for a frame, which undoes an earlier scroll.
_CENTRE = """async box => {
    const frame = () => new Promise(requestAnimationFrame);
    for (let still = 0; still < 5; await frame())
        still = document.querySelector('details[style*=height]') ? 0 : still + 1;
    box.scrollIntoView({block: 'center'});
    for (let count = 0; count < 3; count++) await frame();
}"""
# Nothing on the page shows that it has asked for a run, until a slow server starts one.
_NOTE_REQUESTS = f"""
    const send = WebSocket.prototype.send;
    WebSocket.prototype.send = function (message) {{
        if (message[0] === {BackMsg(rerun_script={}).SerializeToString()[0]}) {{
            window.unanswered = true;
            this.addEventListener('message', () => window.unanswered = false, {{once: true}});
        }}
        return send.call(this, message);
    }};
"""
expect.set_options(timeout=TIMEOUT * 1000)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self, process, host, port, log, data):
        self.process, self.port, self._log, self.data = process, port, log, Path(data)
        self.url = f"http://{host}:{port}"

    @property
    def output(self):
        return self._log.read_text("utf-8", "replace")


@contextmanager
def serve(*arguments, script=None, host="127.0.0.1", cwd=None, env=None, port=None):
    """`padwise app ARGUMENTS`, or `streamlit run SCRIPT`, on a free port of a loopback address."""
    port = port or free_port()
    command = ["-m", "inspector", "app", "--no-browser", "--port", str(port)]
    if script:
        command = ["-m", "streamlit", "run", str(script), "--server.port", str(port)]
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "log")
        variables = os.environ | {"PADWISE_CACHE_DIR": str(Path(scratch, "cache"))}
        variables |= {"PADWISE_DATA_DIR": str(Path(scratch, "data")), "PYTHONPATH": str(ROOT)}
        variables |= env or {}
        variables.pop("PADWISE_APP", None)
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, *command, *map(str, arguments)],
                cwd=cwd or scratch,
                env=variables,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        server = Server(process, host, port, log, variables["PADWISE_DATA_DIR"])
        try:
            deadline = time.monotonic() + TIMEOUT
            while not _answers(host, port):
                assert process.poll() is None and time.monotonic() < deadline, server.output
                time.sleep(0.02)
            yield server
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _answers(host, port):
    try:
        socket.create_connection((host, port), 1).close()
    except OSError:
        return False
    return True


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


class Tab:
    """One tab at 1280×720. It counts clicks, and notes and blocks requests to other servers."""

    def __init__(self, browser, url, theme="light", *, watch=True):
        self.context = browser.new_context(
            viewport={"width": 1280, "height": 720}, color_scheme=theme
        )
        self.context.add_init_script(_NOTE_REQUESTS)
        self.page = self.context.new_page()
        self.page.set_default_timeout(TIMEOUT * 1000)
        self.clicks, self.strays = 0, []
        own = urlsplit(url).netloc
        if watch:
            # A pattern, unlike a function, is matched without a trip to Python for each request.
            self.context.route(re.compile(f"^(?!http://{re.escape(own)}/)"), self._block)
            self.page.on("websocket", lambda ws: own in ws.url or self.strays.append(ws.url))
        self.page.goto(url)
        self.main = self.page.get_by_test_id("stMain")
        self.sidebar = self.page.get_by_test_id("stSidebar")
        self.messages = self.page.locator(".st-key-messages")
        self.headline = self.main.locator(".pw-head h1")

    def _block(self, route):
        self.strays.append(route.request.url)
        route.abort()

    def close(self):
        self.context.close()

    def settle(self):
        """Wait until the page is drawn, and no script or background work is running."""
        expect(self.headline).to_have_count(1)
        self.page.wait_for_function(
            """() => {
                const busy = window.unanswered || document.querySelector(
                    '[data-test-script-state=running], [data-test-script-state=rerunRequested],' +
                    '[data-testid=stProgress], [data-testid=stSkeleton], [data-stale=true]');
                window.calm = busy ? 0 : (window.calm || 0) + 1;
                return window.calm > 4 && !(window.calm = 0);
            }""",
            polling=60,
        )
        return self

    def reload(self):
        self.page.reload()
        return self.settle()

    def box(self, label):
        return self.page.locator(f'input[aria-label="{label}"]')

    def press(self, locator):
        self.clicks += 1
        locator.click()
        return self.settle()

    def click(self, name):
        return self.press(self.button(name))

    def button(self, name):
        """A button, pill, tab or expander whose text ends with `name` (an icon may come first)."""
        words = re.compile(rf"{re.escape(name)}\s*$") if isinstance(name, str) else name
        return self.page.locator("button:visible, summary, [role=tab]").filter(has_text=words).first

    def go(self, title):
        self.clicks += 1
        self.page.get_by_test_id("stTopNavLink").filter(has_text=title, visible=True).first.click()
        expect(self.page.locator(f".st-key-page_{title.lower()}")).to_be_attached()
        return self.settle()

    def type(self, label, value):
        self.clicks += 1
        box = self.box(label)
        box.fill(str(value))
        box.press("Enter")
        return self.settle()

    def open(self, folder):
        self.settle().type("Folder or manifest", folder)
        return self

    def choose(self, label, option):
        self.clicks += 1
        box = self.page.get_by_role("combobox", name=label).first
        box.evaluate(_CENTRE)
        box.click()
        return self.press(self.page.get_by_role("option", name=option).first)

    def chart(self, number=0):
        """The box of a chart, once it is drawn."""
        chart = self.main.get_by_test_id("stVegaLiteChart").nth(number)
        expect(chart.locator("svg.marks")).to_be_visible()
        chart.scroll_into_view_if_needed()
        return chart.bounding_box()

    def brush(self, start, stop, number=0):
        """Drag across a chart, between two shares of its width."""
        box, mouse = self.chart(number), self.page.mouse
        middle = box["y"] + box["height"] / 2
        marks = self.main.get_by_test_id("stVegaLiteChart").nth(number).locator(".role-mark")
        left, right = box["x"], max(each.evaluate(_RIGHT) for each in marks.all())
        mouse.move(left + start * (right - left), middle)
        mouse.down()
        mouse.move(left + stop * (right - left) + 5, middle, steps=5)
        mouse.up()
        return self

    def figure(self, label):
        tile = self.main.get_by_test_id("stMetric").filter(has_text=re.compile(f"^{label}"))
        return tile.get_by_test_id("stMetricValue")

    def download(self, name, folder):
        self.clicks += 1
        with self.page.expect_download() as started:
            self.button(name).click()
        path = Path(folder, started.value.suggested_filename)
        started.value.save_as(path)
        return path

    def load_config(self, path):
        self.sidebar.get_by_test_id("stPopoverButton").click()
        self.page.locator("input[type=file]").set_input_files(path)
        expect(self.sidebar).to_contain_text(f"From {Path(path).name}")
        self.page.keyboard.press("Escape")
        return self.settle()
