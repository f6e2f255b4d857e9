"""The optimize page: its parts against hand calculations, its remedies, and measuring."""

import json
import re

import pytest

from inference.analyses.cost_report import size_report
from inference.sizing.devices import DEVICES
from tests.support import numbers
from tests.test_expected_speed import VLLM
from viz.markup import Go

pytestmark = pytest.mark.slow

VIEWS = [{"view": "prefill", "remedies": "fp8.reuse", "measured_first": "900"}]


def terms(screen):
    return {row.children[0].text: row.children[2].text for row in screen.all("term-row")}


def remedies(screen):
    return {row.attributes["key"]: row for row in screen.all("remedy")}


def press(screen, node):
    return screen.go(Go(**json.loads(node.attributes["data-go"])))


def test_the_causes_add_up_to_the_expected_time_of_the_command(screens):
    screen = screens("optimize")
    *causes, total = (numbers(text)[0] for text in list(terms(screen).values())[:-1])
    report = size_report("Qwen3.5-27B", gpus=4, batch=64, input_tokens=1024, output_tokens=1024)
    assert causes == [round(1000 * x, 1) for x in report["expected_token_parts"].values()]
    assert total == round(1000 * report["expected_token_seconds"], 1)


def test_a_measurement_is_judged_and_a_remedy_gains_what_was_promised(screens):
    screen = screens("optimize").follow({"measured": "20"})
    assert screen.finding.startswith("Your 20.0 ms is")
    button, promised = remedies(screen)["fp8"], remedies(screen)["fp8"].children[-1].text
    after = press(screen, button)
    before, now, gain = numbers(after.finding)
    assert (before, f"{gain}×") == (20, promised)
    assert gain == pytest.approx(before / now, abs=0.01)
    assert "remedies" not in press(after, remedies(after)["fp8"]).params
    assert "--quantization fp8" in screen.follow({"open": "settings"}).reply.screen.text
    assert "it needs 2 GPUs" in screen.follow({"gpus": 1, "batch": 200}).all("picture")[0].text


def test_a_pasted_result_becomes_the_workload_and_a_refused_one_stays(screens):
    screen = screens("optimize").follow({"benchmark": VLLM})
    assert (screen.params["output_tokens"], screen.params["measured"]) == ("512", "40")
    assert "slower than most servers" in screen.finding
    refused = screen.follow({"benchmark": "Connection refused"})
    assert "no mean time" in refused.messages[0]
    assert (refused.params["benchmark"], refused.params["measured"]) == ("Connection refused", "40")


def test_the_best_layout_opens_as_a_case_within_the_limit(screens):
    screen = screens("optimize", view="layout").follow({"gpus": 8, "max_token_ms": 15})
    best = re.match(r".*?GPUs?", screen.finding)[0]
    assert numbers(screen.click(best).finding)[0] <= 15


@pytest.mark.parametrize("view", ["decode", "prefill"])
def test_amdahls_law_holds_on_the_printed_numbers(screens, view):
    screen = screens("optimize", view=view, open="amdahl", acceptance="60%", reused="50%")
    _, shares, speedups, gains, *_ = screen.table("gains").values()
    listed = [numbers(button.children[-1].text)[0] for button in remedies(screen).values()]
    for p, s, gain, shown in zip(shares, speedups, gains, listed, strict=True):
        assert round(1 / (1 - p + p / s), 2) == round(gain, 2) == shown
    assert listed == sorted(listed, reverse=True)


def test_the_hybrid_reads_a_quarter_of_the_cache(screens):
    screen = screens("optimize", view="hybrid")
    full, hybrid = screen.figure("hybrid and full").data
    assert (full.y[-1] - full.y[0]) / (hybrid.y[-1] - hybrid.y[0]) == pytest.approx(4)
    assert numbers(screen.finding)[-2:] == [round(full.y[-1] / hybrid.y[-1], 2), 262_144]
    assert screen.follow({"sized": "Llama-3.1-8B"}).all("example")


def test_measuring_waits_for_a_click_on_this_very_case(screens, tiny, monkeypatch):
    monkeypatch.setattr("inference.analyses.parts.this_machine", lambda *_: DEVICES["L4"])
    monkeypatch.setattr("inference.analyses.stopwatch.DISTURBED", 2)
    screen = screens("optimize", model=tiny, sized=tiny, view="measure", context=64)
    assert not screen.figures
    measured = screen.click("Measure on this machine")
    predicted, timed = measured.figure("predicted and measured").data
    assert len(predicted.y) == len(timed.y) == 4
    assert numbers(measured.finding)[0] == measured.sum("The measured parts")[0]
    assert not measured.follow({"sized": "Qwen3.5-27B"}).figures
