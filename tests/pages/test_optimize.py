"""The optimize page: its parts against hand calculations, its remedies, and measuring."""

import json

import pytest

from inference.sizing.devices import DEVICES
from tests.support import numbers
from viz.markup import Go

pytestmark = pytest.mark.slow

VIEWS = [{}, {"view": "prefill", "remedies": "tiles"}, {"view": "hybrid"}, {"view": "measure"}]


def parts(screen):
    rows = screen.all("parts")[0].children[1].children
    return {row.children[0].text: [cell.text for cell in row.children[1:]] for row in rows}


def remedies(screen):
    return {row.attributes["key"]: row.children for row in screen.all("remedy")}


def press(screen, node):
    return screen.go(Go(**json.loads(node.attributes["data-go"])))


def test_it_opens_on_the_parts_of_qwen(screens):
    screen = screens("optimize")
    shown, card = parts(screen), screen.all("guide-card")[0].text
    head = 2 * 248_320 * 1024
    assert shown["Output head"][:3] == ["509 MB", "509 M", f"{head / 3.35e12 * 1e6:.0f} µs"]
    assert shown["Full attention"][0] == f"{8192 * 12_288 / 1e6:.0f} MB"
    assert shown["Linear attention"][0] == f"{2 * 18 * 16 * 128 * 128 * 4 / 1e6:.1f} MB"
    assert {cells[-1] for cells in shown.values()} == {"memory"}
    assert f"the FFN ({shown['FFN'][3]}, memory-bound)" in screen.finding
    assert f"with {shown['FFN'][3]}. The output head takes {shown['Output head'][3]}" in card
    assert parts(screen.click("Prefill"))["FFN"][-1] == "arithmetic"


def test_a_remedy_moves_the_bottleneck_and_gains_what_was_promised(screens):
    screen = screens("optimize").click("27B for 32 users at 32,000 tokens")
    assert "largest cost is full attention" in screen.finding
    button, _ = remedies(screen)["cache"]
    after = press(screen, button)
    assert "now the FFN" in after.finding
    assert button.children[-1].text in after.finding
    assert "remedies" not in press(after, remedies(after)["cache"][0]).params
    assert "it needs 2 GPUs" in screen.follow({"gpus": 1}).all("picture")[0].text


def test_the_step_is_the_one_of_the_cost_page(screens):
    screen = screens("optimize", sized="Llama-3.1-70B", batch=32, gpus=2, remedies="devices")
    step = numbers(screen.all("parts")[0].children[2].children[0].children[2].text)
    cost = press(screen, remedies(screen)["devices"][1])
    assert (cost.path, cost.sum("Time of the whole step")) == ("cost", step)


@pytest.mark.parametrize("view", ["decode", "prefill"])
def test_amdahls_law_holds_on_the_printed_numbers(screens, view):
    screen = screens("optimize", view=view, open="amdahl", acceptance="60%", reused="50%")
    _, shares, speedups, gains, _ = screen.table("gains").values()
    listed = [numbers(button.children[-1].text)[0] for button, _ in remedies(screen).values()]
    for p, s, gain, shown in zip(shares, speedups, gains, listed, strict=True):
        assert round(1 / (1 - p + p / s), 2) == round(gain, 2) == shown
    assert listed[:-1] == sorted(listed[:-1], reverse=True)


def test_the_hybrid_reads_a_quarter_of_the_cache(screens):
    screen = screens("optimize", view="hybrid")
    full, hybrid = screen.figure("hybrid and full").data
    assert (full.y[-1] - full.y[0]) / (hybrid.y[-1] - hybrid.y[0]) == pytest.approx(4)
    assert numbers(screen.finding)[-2:] == [round(full.y[-1] / hybrid.y[-1], 2), 262_144]
    assert screen.follow({"sized": "Llama-3.1-8B"}).all("example")


def test_measuring_waits_for_a_click_on_this_very_case(screens, tiny, monkeypatch):
    monkeypatch.setattr("inference.analyses.parts.this_machine", lambda _: DEVICES["L4"])
    monkeypatch.setattr("inference.analyses.stopwatch.DISTURBED", 2)
    screen = screens("optimize", model=tiny, sized=tiny, view="measure", context=64)
    assert not screen.figures
    measured = screen.click("Measure on this machine")
    predicted, timed = measured.figure("predicted and measured").data
    assert len(predicted.y) == len(timed.y) == 4
    assert numbers(measured.finding)[0] == measured.sum("The measured parts")[0]
    assert not measured.follow({"sized": "Qwen3.5-27B"}).figures
