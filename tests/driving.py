"""Start the real app and drive it in Chromium. The benchmarks and screenshots use this too."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import psutil

from start import BROWSERS

ROOT = Path(__file__).parent.parent
SERVE = (sys.executable, "-m", "tokenwalk", "serve", "--no-browser", "--port")
ROOM = "classroom.test"  # loopback to the browser, but no secure context as 127.0.0.1 is
IS_READY = "() => document.querySelector('.tokenwalk[data-state=ready]')?.checkVisibility()"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_FROM_256 = (
    "import resource as r, sys; n = r.RLIMIT_NOFILE; r.setrlimit(n, (256, r.getrlimit(n)[1]));"
    "from tokenwalk.cli import main; sys.exit(main())"
)
AS_ON_A_MAC = (sys.executable, "-c", _FROM_256, "serve", "--no-browser", "--port")  # open files


def until(condition, seconds=90):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def get(url, **headers):
    """The response, whatever its status."""
    try:
        return DIRECT.open(urllib.request.Request(url, headers=headers), timeout=30)
    except urllib.error.HTTPError as response:
        return response


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    """`command` is given the port as its next word, and then `more`."""

    def __init__(self, *more, command=SERVE, cwd=ROOT, port=None, base="", **environment):
        self.stop_signal = signal.SIGTERM
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}{base}"
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - closed with the server
        self._home = tempfile.TemporaryDirectory()  # no room or stored answer of an earlier start
        places = dict.fromkeys(("TOKENWALK_DATA", "TOKENWALK_CACHE"), self._home.name)
        self.process = psutil.Popen(
            [*map(str, command), str(self.port), *more],
            cwd=cwd,
            env=os.environ | places | environment,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=subprocess.STDOUT,
        )

    def __enter__(self):
        deadline = time.monotonic() + 180
        while time.monotonic() < deadline and self.process.poll() is None:
            try:
                DIRECT.open(f"{self.url}/_stcore/health", timeout=5).close()
            except OSError:
                time.sleep(0.05)
            else:
                return self
        self.__exit__()
        raise RuntimeError(f"The app did not start:\n{self.output}")

    def __exit__(self, *_):
        family = self.family() if self.process.poll() is None else []
        if family:
            self.process.send_signal(self.stop_signal if os.name != "nt" else signal.SIGTERM)
        self.survivors = [p for p in psutil.wait_procs(family, timeout=15)[1] if _is_alive(p)]
        for process in self.survivors:
            process.kill()
        self.output = self.printed()
        self._log.close()
        self._home.cleanup()

    def printed(self):
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def health(self):
        with get(f"{self.url}/tokenwalk-health") as response:
            return json.load(response)

    def wait_for_engine(self):
        until(lambda: self.health() == {"engine": "ready", "requests": 0})
        return self

    @property
    def engine(self):
        return next(p for p in self.family() if "spawn_main" in " ".join(p.cmdline()))

    def family(self):
        return [self.process, *self.process.children(recursive=True)]


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def launch_chromium(playwright):
    found = next(filter(None, map(shutil.which, BROWSERS)), None)
    flags = ["--no-proxy-server", f"--host-resolver-rules=MAP {ROOM} 127.0.0.1"]
    flags += ["--disable-gpu", "--disable-software-rasterizer"]  # or it emulates a GPU, slowly
    return playwright.chromium.launch(executable_path=found, args=flags)


class Tab:
    def __init__(self, browser, url="", size=(1280, 720), **options):
        self.url = url
        self.page = browser.new_page(viewport={"width": size[0], "height": size[1]}, **options)
        self.page.set_default_timeout(90_000)
        self.requests, self.errors = [], []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("websocket", lambda websocket: self.requests.append(websocket.url))
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))

    def open(self, path="", **params):
        self.page.goto(f"{self.url}/{path}?{urlencode(params)}")
        return self.settled()

    def settled(self):
        self.page.wait_for_function(IS_READY, polling=20)  # a selector is polled only every 0.5 s
        return self

    def go(self, page, **params):
        """As a link within the app does, without loading it again."""
        self.page.evaluate(
            """async (action) => (
                await import(new URL("tokenwalk-assets/navigation.js", document.baseURI))
            ).go(action)""",
            {"page": page, "params": params, "fresh": True},
        )
        return self.settled()

    def click(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).first.click()
        return self.settled()

    def press(self, key):
        self.page.keyboard.press(key)
        return self.settled()

    def type_prompt(self, text):
        if not self.page.get_by_label("Prompt", exact=True).is_visible():
            self.page.get_by_role("button", name="Edit", exact=True).click()
        self.page.get_by_label("Prompt", exact=True).fill(text)
        return self.press("Enter")

    def hold_slider(self, name, share):
        """Press on a slider and move it, leaving the mouse button down."""
        box = self.page.get_by_role("slider", name=name, exact=True).bounding_box()
        y = box["y"] + box["height"] / 2
        self.page.mouse.move(box["x"] + box["width"] / 2, y)
        self.page.mouse.down()
        self.page.mouse.move(box["x"] + box["width"] * share, y, steps=4)

    def release(self):
        self.page.mouse.up()
        return self.settled()

    def chart(self, alt):
        return self.page.locator(f'figure[aria-label*="{alt}"]')

    def click_point(self, alt, x, y):
        """Click a chart at a point given in the units of its axes."""
        where = self.chart(alt).evaluate(
            """(chart, [x, y]) => {
                const { xaxis, yaxis } = chart.plot._fullLayout, box = chart.getBoundingClientRect()
                const scale = box.width / chart.offsetWidth
                return [box.x + scale * (xaxis._offset + xaxis.l2p(x)),
                        box.y + scale * (yaxis._offset + yaxis.l2p(y))]
            }""",
            [x, y],
        )
        self.page.mouse.move(*where, steps=2)
        self.page.wait_for_timeout(100)  # Plotly clicks on what it has seen hovered
        self.page.mouse.click(*where)
        return self.settled()

    def trace(self, name):
        """A trace of the page's live chart."""
        traces = self.page.locator(".picture .js-plotly-plot").evaluate("plot => plot.data")
        return next(trace for trace in traces if trace["name"] == name)

    def text(self, selector):
        return self.page.locator(selector).first.inner_text()

    @property
    def chips(self):
        return self.page.locator(".bar .chip").all_inner_texts()

    @property
    def messages(self):
        return self.page.locator(".tokenwalk [role=alert]").all_inner_texts()

    @property
    def params(self):
        return dict(parse_qsl(urlsplit(self.page.evaluate("location.href")).query))


def downloaded(app, name, within=None, role="button"):
    if within:
        within.hover()
    with app.page.expect_download() as download:
        (within or app.page).get_by_role(role, name=name, exact=True).click()
    return download.value.path()
