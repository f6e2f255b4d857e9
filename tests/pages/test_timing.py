"""The timing page: its numbers against transformers' model, and what its controls do."""

import plotly.graph_objects as go
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from inference import Workbench
from inference.analyses.timing import pass_cost
from tests.support import Screens, close, numbers


@pytest.mark.slow
@pytest.mark.parametrize("view", ["request", "lengths", "batches", "stages", "roofline"])
@pytest.mark.parametrize("backend", ["fast", "plain"])
def test_timing_views_draw_what_they_measured(tiny, view, backend):
    screen = Screens(Workbench("cpu", backend=backend))("timing", model=tiny, view=view)
    assert not screen.messages
    for figure in screen.figures.values():
        go.Figure(figure.to_plotly_json())
        assert all(min(trace.x) > 0 for trace in figure.data)


@pytest.mark.slow
def test_calculated_flops_equal_torchs_count(open_run, reference, tiny):

    with FlopCounterMode(display=False) as counter:
        reference(tiny)(torch.arange(40)[None], logits_to_keep=1)
    walk, masked = open_run(tiny), 40 * 39 // 2  # torch also scores the pairs that the mask hides
    unneeded = 4 * walk.info.n_layers * walk.info.n_heads * walk.info.d_head * masked
    needed = counter.get_total_flops() - unneeded
    assert pass_cost(walk, 40, 40).flops == pytest.approx(needed, rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("run", [{}, {"window": 6}, {"no_mask": 1}], ids=str)
def test_one_request_has_one_time_in_picture_table_sentence_and_cards(bench, tiny, run):
    screen = Screens(bench)("timing", model=tiny, **run)
    bars = screen.figure("timeline").data[0].x
    parts = [screen.sum(line)[0] for line in ("Tokenize", "Prefill", "Sample", "Decode")]
    close(parts, [*bars[:3], bars[3:].sum()], 0.051)
    first, total = screen.sum("Time to first")[0], f"{sum(parts):,.1f} ms"
    close(first, sum(parts[:3]), 1e-6)
    between = screen.sum("Time between")
    close(between, [parts[3] / 5] if len(bars) > 3 else [], 0.051)
    assert numbers(screen.finding) == [first, *between]
    assert f"This request: {total}" in screen.reply.screen.text
    assert total in screen.all("guide-card")[0].text
    assert first in numbers(screen.follow({"card": 1}).all("guide-card")[0].text)


@pytest.mark.slow
def test_the_sentences_arithmetic_holds_on_a_calculator(bench, tiny):
    screens = Screens(bench)
    screen = screens("timing", model=tiny, view="lengths", open="numbers")
    n, reading, _, step, writing, ratio = numbers(screen.finding)
    assert (writing, ratio) == (pytest.approx(n * step), pytest.approx(writing / reading, rel=0.05))
    close(reading, screen.table("timing")["median, ms"][2], 0.051)
    one, many, size, gain = numbers(screens("timing", model=tiny, view="batches").finding)
    assert gain == pytest.approx(size * one / many, rel=0.05)
