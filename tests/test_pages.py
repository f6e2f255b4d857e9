"""Every page on every kind of model and text, and what pages do with their options."""

import inspect
import re
import sys

import pytest

from inference import Workbench
from pages import PAGES
from tests.support import BARKING, CHAT, GPT2, OWN_DATA, Screens, mostly_large, open_everything
from tests.tiny_models import FAMILIES

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", mostly_large(FAMILIES, "qwen3_5_moe_text", "smollm3"))
def test_every_page_opens_on_every_family(screens, family, kind):
    model = family(kind)
    for path in sorted(PAGES.keys() - OWN_DATA):
        assert list(open_everything(screens, path, model=model, prompt=BARKING, ids="5.6", layer=1))
        if PAGES[path].pickers:
            assert list(
                open_everything(
                    screens, path, model=model, prompt=BARKING, ids="5.6", layer=2, head=5
                )
            )


@pytest.mark.parametrize(
    "path",
    [
        path
        for path in PAGES
        if path not in ("beyond", "multimodal", "timing", "lessons", "build", "glossary")
    ],
)
def test_every_page_opens_on_awkward_runs(screens, tiny, path):
    runs = [
        {"prompt": "A"},
        {"prompt": "猫🙂\n" * 20, "ids": "5.49159", "token": 0},
        {"messages": CHAT, "ids": "7"},
    ]
    for run in runs:
        assert list(open_everything(screens, path, model=tiny, **run))


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, marks=pytest.mark.large if path == "serving" else ())
        for path in PAGES
        if path not in (*OWN_DATA, "timing", "experiments")
    ],
)
def test_every_page_opens_on_the_real_models(screens, model, path):
    wrong = (
        r"RMSNorm|SiLU|(?<!row )\b576\b|49,152 tokens"
        if model == GPT2
        else r"LayerNorm|GELU|\b768 num"
    )
    for screen in open_everything(screens, path, model=model, ids="290.262"):
        prose = " ".join(n.text for n in screen.nodes if n.tag in ("p", "h2", "dt"))
        assert not re.search(wrong, prose)


def test_the_code_shown_is_code_that_the_plain_backend_runs(tiny):
    ran = set()

    def note(frame, event, _):
        if event == "call" and "inference" in frame.f_code.co_filename:
            ran.add(frame.f_code)

    screens = Screens(Workbench("cpu", backend="plain"))
    screens("tokens", model=tiny)  # loading needs no watching
    sys.setprofile(note)
    try:
        screen = screens("attention", model=tiny, open="code")
    finally:
        sys.setprofile(None)
    shown = ["".join(listing.children[1].text.split()) for listing in screen.all("code")]
    sources = [inspect.getsource(code) for code in ran if code.co_name.isidentifier()]
    functions = ["".join(text[text.index("def ") :].split()) for text in sources if "def " in text]
    assert shown
    assert [code for code in shown if not any(each in code for each in functions)] == []


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"prompt": ""}, "The prompt is empty"),
        ({"prompt": " word" * 3000}, "3,000 tokens long; the limit is 2,048"),
        ({"prompt": " word" * 1500, "model": GPT2}, "the context window holds 1,024"),
        ({"prompt": "x" * 1_100_000}, "the limit is 1 MB"),
        ({"layer": 999}, "There is no layer 999"),
        ({"head": "two"}, "whole number"),
        ({"token": -1}, "There is no token -1"),
        ({"temperature": -1}, "Temperature must be 0 or more"),
        ({"temperature": "NaN"}, "finite number"),
        ({"top_p": 1.5}, "between 0 and 1"),
        ({"logit_bias": "99999=1"}, "no token id 99999"),
        ({"schema": "{"}, "not JSON"),
        ({"messages": "[1]"}, "Message 0"),
        ({"ids": "99999"}, "no token id 99999"),
        ({"zero_heads": "99.0"}, "no head 99.0"),
        ({"force": "99999"}, "no token id 99999"),
        ({"example": "Mat"}, "words with their tickets"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_gets_one_message_and_keeps_the_prompt(screens, params, cause):
    screen = screens("sampler", **{"prompt": "My own words", **params})
    assert len(screen.messages) == 1
    assert cause in screen.messages[0]
    editor = next(n for n in screen.nodes if n.attributes.get("aria-label") == "Prompt")
    assert (
        editor.attributes["value"]
        == screen.params["prompt"]
        == params.get("prompt", "My own words")
    )
    assert not screens("sampler").messages


def test_a_missing_gpu_is_said_and_the_app_goes_on(tiny, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    screen = Screens(Workbench("cuda", cpu_fallback=True))("", model=tiny)
    assert "no CUDA device" in screen.all("notices")[0].text
    assert screen.all("flow")
