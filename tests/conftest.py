import gc
import os
import re
import tempfile
from functools import cache, lru_cache
from urllib.parse import urlsplit

import psutil
import pytest
import torch
import transformers

from inference import InputError, Run, Workbench
from inference.base.bounded_cache import BoundedCache
from inference.engine import stored_answers
from inference.loading.checkpoint import fetch
from inference.loading.hub import DOWNLOAD, ModelFiles
from inference.loading.memory import hand_back_memory
from tests.driving import ROOM, Server, Tab, launch_chromium
from tests.support import GPT2, SMOL, DirectEngine, Screens
from tests.tiny_models import FAMILIES, own_tokenizer, tiny_model
from tokenwalk import cli

# The tests that use one of these fixtures run in one process, where they share its answers.
SHARED = ("server", "screens", "tiny_server")
FORGETTERS = []
CACHE = tempfile.TemporaryDirectory()  # no test reads or writes the user's own
os.environ[stored_answers.VARIABLE] = CACHE.name
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # the tests start Python some fifty times

if "PYTEST_XDIST_WORKER" in os.environ:  # torch's threads are very slow when they share a core
    os.environ["OMP_NUM_THREADS"] = str(max(1, (os.cpu_count() or 2) // 2))
    torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))


def pytest_addoption(parser):
    parser.addoption("--large", action="store_true", help="also large models, and exhaustive tests")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Each process has its own models, server and browser. On a small laptop, pytest's is alone."""
    return 2 if psutil.virtual_memory().total > 15e9 else 0


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(config, items):
    """Each process takes one group at a time. The long groups go first, so both end together."""
    for item in items:
        if "large" in item.keywords and not config.getoption("--large"):
            item.add_marker(pytest.mark.skip(reason="needs --large"))
        item.add_marker(pytest.mark.xdist_group(shared_by(item) or item.path.stem))
    order = [*SHARED, None]
    in_a_browser = {item.path for item in items if "browser" in item.fixturenames}
    items.sort(key=lambda item: (order.index(shared_by(item)), item.path not in in_a_browser))


def shared_by(item):
    return next((name for name in SHARED if name in item.fixturenames), None)


class NoDownloads:
    def __contains__(self, name):
        return not re.fullmatch(r"[\w.-]+/[\w.-]+", name.removeprefix(DOWNLOAD))


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


@pytest.fixture(scope="session")
def bench():
    bench = Workbench("cpu")
    for name in (SMOL, GPT2):
        try:
            fetch(bench.files(name))
        except InputError as error:
            missing(str(error))
    bench.allowed = NoDownloads()
    # With the app's budgets, the many tiny models would keep pushing the real ones out.
    bench._models = BoundedCache(1500 * 2**20, lambda loaded: loaded.nbytes)
    bench._tokenizers = BoundedCache(1200 * 2**20, lambda tokenizer: tokenizer.nbytes)
    DirectEngine.shared_bench = bench
    gc.freeze()  # each load collects garbage, and would walk through all of torch and transformers
    FORGETTERS.extend([lambda: bench.traces.keep_only([]), lambda: bench._quantized.keep_only([])])
    return bench


@pytest.fixture(params=[SMOL, pytest.param(GPT2, marks=pytest.mark.slow)], ids=["smollm2", "gpt2"])
def model(request, bench):
    return request.param


@pytest.fixture(scope="session")
def open_run(bench):
    return lambda *arguments, **fields: bench.open(Run(*arguments, **fields))


@pytest.fixture(scope="session")
def reference():
    """transformers' own model, loaded without any code of ours."""

    def load(name):
        return transformers.AutoModelForCausalLM.from_pretrained(
            ModelFiles(name).weights(),
            dtype=torch.float32,
            attn_implementation="eager",
            experts_implementation="eager",
        ).requires_grad_(False)

    for_the_session, for_one_file = cache(load), cache(load)
    FORGETTERS.append(for_one_file.cache_clear)
    return lambda name: (for_the_session if name in (SMOL, GPT2) else for_one_file)(name)


@pytest.fixture(autouse=True)
def own_answers_when_patching(request):
    """Patched code must not get the answers of other tests, nor leave its own to them."""
    if "monkeypatch" in request.fixturenames:
        request.getfixturevalue("monkeypatch").setattr(DirectEngine, "answers", {})


@pytest.fixture(scope="module", autouse=True)
def tidy_memory():
    """What one file has loaded would otherwise add up over all of them. The two models stay."""
    yield
    for forget in FORGETTERS:
        forget()
    gc.collect()
    hand_back_memory()


@pytest.fixture(scope="session")
def expected(reference):
    """What transformers computes for these ids. Tests share it, so they must not change it."""

    def run(name, ids):
        return reference(name)(
            torch.tensor([ids]), output_attentions=True, output_hidden_states=True
        )

    kept = lru_cache(32)(run)  # a long text's attention would take hundreds of MB
    return lambda name, ids: (kept if len(ids) <= 16 else run)(name, tuple(ids))


@pytest.fixture(scope="session")
def make_tiny(bench, tmp_path_factory):
    def make(kind="llama", **options):
        folder = tmp_path_factory.mktemp(f"tiny {kind}")
        return tiny_model(folder, bench.tokenizer(SMOL).wrapped, kind, **options)

    return make


@pytest.fixture(scope="session")
def tiny(make_tiny):
    return make_tiny()


@pytest.fixture(scope="session")
def family(make_tiny):
    """The tiny model of a family, with its options on."""
    return cache(lambda kind: make_tiny(kind, **FAMILIES[kind]))


@pytest.fixture(scope="session")
def offline_family(tmp_path_factory):
    """As `family`, with a tokenizer that is made here. It needs no download."""
    tokenizer = own_tokenizer()
    folder = tmp_path_factory.mktemp
    return cache(lambda kind: tiny_model(folder(kind), tokenizer, kind, **FAMILIES[kind]))


@pytest.fixture(scope="session")
def screens(bench):
    return Screens(bench)


@pytest.fixture
def command(capsys, monkeypatch, bench):
    """`tokenwalk WORDS` on the models that are loaded: its status, its output and its errors."""
    monkeypatch.setattr(
        "tokenwalk.cli.trace.Workbench",
        lambda device, limit, dtype, backend: (
            bench
            if (device, limit, backend) == ("auto", 2048, "auto")
            else type(bench)(device, limit, backend=backend)
        ),
    )

    def run(*words):
        status = cli.main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def short_measurements():
    """For a test that opens the timing views on a real model, and compares none of their times."""
    with pytest.MonkeyPatch.context() as patch:  # these change the questions, and so no answer
        patch.setattr("pages.timing.sweeps.LENGTHS", (4, 8))
        patch.setattr("pages.timing.sweeps.BATCHES", (1, 2))
        patch.setattr("pages.cache.experiments.RACE_LENGTH", 3)
        yield


@pytest.fixture(scope="session")
def browser():
    from playwright import sync_api  # only here, so that all other tests run without Playwright

    with sync_api.sync_playwright() as playwright:
        try:
            chromium = launch_chromium(playwright)
        except sync_api.Error as error:
            missing(f"Chromium does not start: {error}")
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def server(bench):
    with Server() as running:
        yield running
    assert "Traceback" not in running.output


@pytest.fixture(scope="session")
def tiny_server(tiny):
    with Server("--model", tiny) as running:
        yield running
    assert "Traceback" not in running.output


@pytest.fixture(scope="session")
def lasting_tab(browser):
    """A new one takes three seconds longer to load the app, with nothing in its cache."""
    return Tab(browser)


@pytest.fixture
def tab(lasting_tab):
    """A tab that must end without a script error or a request to anything but the app."""
    tab = lasting_tab
    tab.errors.clear()
    tab.requests.clear()
    yield tab
    tab.page.evaluate("location.protocol === 'http:' && localStorage.clear()")
    tab.page.goto("about:blank")
    tab.page.context.clear_cookies()
    assert tab.errors == []
    assert all(urlsplit(url).hostname in ("127.0.0.1", ROOM, None) for url in tab.requests)


@pytest.fixture
def app(tab, server):
    tab.url = server.url
    return tab


@pytest.fixture
def tiny_app(tab, tiny_server):
    """As `app`, for a test that compares no value of a real model."""
    tab.url = tiny_server.url
    return tab
