"""Pages opened without a server."""

import json
import pickle
import re
import time
from importlib import import_module
from importlib.util import find_spec
from unittest.mock import patch

import numpy as np
import plotly.graph_objects as go
import pytest
import torch

from inference import DEFAULT_MODEL as SMOL
from pages import MENU, PAGES
from ui.host.site import Site
from ui.host.streamlit_component import encode
from ui.state.browser_store import BrowserStore
from ui.state.launch import Launch
from ui.state.link import params_after
from viz.markup import Go

GPT2 = "openai-community/gpt2"
GPUS = [name for name in ("cuda", "mps") if getattr(torch, name).is_available()]
BARKING = "The dog that we met today was barking"
LAYER, HEAD, TOKEN = 7, 5, 6  # the focus of tests/pages
CHAT = json.dumps([{"role": "user", "content": "What is gravity?"}])
AWKWARD = "<b>a</b> $x$ **b** :smile: a->b =1+1 &amp;"


class DirectEngine:
    """The engine's interface, answered in this process. tests/test_engine.py has the real one.

    Like the real one, it answers a question once. Answers from the `bench` fixture serve all tests.
    """

    is_cold, shelf, n_waiting = False, None, 0
    shared_bench, answers, measured = None, {}, {}

    def __init__(self, bench, remember=True):
        self.bench, self.backend = bench, bench.backend
        if bench is not self.shared_bench:
            self.answers = {}

    def answer(self, question, run, *arguments):
        if (key := (question, run, arguments)) not in self.answers:
            # A measurement would wait for the other tests to leave the processor alone.
            with patch("inference.analyses.stopwatch.DISTURBED", 2):
                self.answers[key] = pickle.dumps(question(self.bench.open(run), *arguments))
        return self.answers[key]

    def begin(self, *_):
        """Nothing runs beside the test."""

    def ask(self, question, run, *arguments, newer_than=0.0, **_):
        if newer_than and self.measured.get(key := (question, run, arguments), 0) <= newer_than:
            self.answers.pop(key, None)
            self.answer(question, run, *arguments)
            self.measured[key] = time.time()
        return pickle.loads(self.answer(question, run, *arguments))


class Screens:
    def __init__(self, bench, remember=True):
        self.site = Site(MENU, DirectEngine(bench), Launch((SMOL,)))

    def __call__(self, path, personal=None, **params):
        """`personal` is what the browser has stored. It goes along with every click."""
        browser = BrowserStore(personal)
        params = {name: str(value) for name, value in params.items() if value is not None}
        screen = Screen(
            self, path, self.site.respond(PAGES[path], params, "tester", browser=browser)
        )
        screen.personal = browser.items
        return screen.follow({}) if "until" in (screen.params or {}) else screen


class Screen:
    def __init__(self, screens, path, reply):
        self.screens, self.path, self.reply, self.params = screens, path, reply, reply.params
        self.nodes = list(reply.screen.descendants())
        self.size = len(encode(reply, PAGES[path], {}))

    def all(self, kind):
        return [n for n in self.nodes if kind in n.attributes.get("class", "").split()]

    @property
    def finding(self):
        return self.all("finding")[0].text

    @property
    def messages(self):
        return [n.text for n in self.nodes if n.attributes.get("role") == "alert"]

    @property
    def figures(self):
        charts = (n.attributes for n in self.nodes if "figure" in n.attributes)
        return {chart["aria-label"]: chart["figure"] for chart in charts}

    def figure(self, alt):
        (figure,) = [figure for name, figure in self.figures.items() if alt in name]
        return figure

    @property
    def live(self):
        return next(n.attributes["live"] for n in self.nodes if "live" in n.attributes)

    def has_part(self, name):
        """Whether a card can light it up."""
        marks = (n.attributes.get("data-part", "").split() for n in self.nodes)
        is_live = self.path in LIVE_PAGES and any("live" in n.attributes for n in self.nodes)
        return is_live or any(name in each for each in marks)

    def table(self, name):
        tables = (n.attributes["table"] for n in self.nodes if "table" in n.attributes)
        table = next(table for table in tables if table["name"] == name)
        return dict(zip(table["columns"], zip(*table["values"], strict=True), strict=True))

    def sum(self, start):
        """The numbers in one line of a worked example, as they are printed."""
        lines = (line for sums in self.all("sums") for line in sums.children)
        line = next(line for line in lines if line.children[0].text.startswith(start))
        return numbers(line.children[1].text)

    def click(self, text):
        button = next(n for n in self.nodes if "data-go" in n.attributes and n.text == text)
        return self.go(Go(**json.loads(button.attributes["data-go"])))

    def go(self, action):
        page = self.path if action.page is None else action.page
        params = params_after(self.params, action, page == self.path, PAGES[page].lasting_options)
        return self.screens(page, self.personal, **params)

    def follow(self, changes, page=None):
        return self.screens(
            self.path if page is None else page, self.personal, **(self.params | changes)
        )


def numbers(text):
    plain = text.replace(",", "").replace("−", "-")
    return [float(x) for x in re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", plain)]


def bar_heights(node):
    """The bars of a vector strip, as shares of its full height."""
    path = [n for n in node.descendants() if n.tag == "path"][-1].attributes["d"]
    return -np.array([float(x) for x in re.findall(r"V(-?\d+)", path)]) / 100


def assert_strip(node, values):
    close(bar_heights(node), values / values.abs().max(), 0.006)


def close(actual, wanted, tolerance):
    np.testing.assert_allclose(np.asarray(actual, float), np.asarray(wanted, float), 0, tolerance)


# Pages that do not show the run.
OWN_DATA = {"beyond", "multimodal", "cost", "optimize", "lessons", "glossary", "build", "kernels"}
PICTURES = ("chart", "flow", "gpus", "figures", "waterfall")
LIVE_PAGES = ("rope", "sampler")  # the browser draws parts of these, and tests in it look for them
RUN_PAGES = sorted(PAGES.keys() - {*OWN_DATA, "architecture", "tokens"})


def mostly_large(cases, *always):
    """All cases run with --large, as in CI. Without it, only these few do."""
    return [pytest.param(x, marks=() if x in always else pytest.mark.large) for x in cases]


def views_of(path):
    """A page's declared views but the slow ones, and the links that its tests name in `VIEWS`."""
    module, page = f"tests.pages.test_{path or 'overview'}", PAGES[path]
    named = getattr(import_module(module), "VIEWS", []) if find_spec(module) else []
    quick = [{"view": view.name} for view in page.views[1:] if not view.is_slow]
    first = page.view_links[0] if page.first_view else {}
    covered = {link.get("view") for link in named}
    links = [first, *(link for link in quick if link["view"] not in covered)]
    return links + [link for link in named if link and link not in links]


def open_everything(screens, path, **params):
    folds = ".".join(
        fold.name for fold in PAGES[path].folds if fold.name != "numbers" or path != "timing"
    )
    for index, view in enumerate(views_of(path)):
        screen = screens(path, **params, **view, open="" if index else folds)
        tabs = [tab.attributes for row in screen.all("views") for tab in row.children]
        reasons = [tab["title"] for tab in tabs if tab.get("disabled")]
        unexpected = [x for x in screen.messages if x not in reasons and "has a dense FFN" not in x]
        assert unexpected == [], (path, view)
        assert screen.figures or any(map(screen.all, PICTURES)), (path, view)
        assert not re.search(r"�|\bnan\b", screen.reply.screen.text)
        for figure in screen.figures.values():
            go.Figure(figure.to_plotly_json())  # the validation that pages skip
        yield screen
