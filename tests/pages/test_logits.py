"""The logits page: its numbers against transformers' model, and what its controls do."""

import html
import math

import numpy as np
import pytest
import torch

from inference.analyses.logits import guesses, logits_in_chunks
from tests.support import AWKWARD, BARKING, SMOL, TOKEN, close, numbers


def test_logits(page, wanted, ids, bench, model):
    screen, logits = page("logits", open="positions.numbers", lookup="·mat"), wanted.logits[0]
    (mat,), chances = bench.tokenizer(model).encode(" mat"), logits.softmax(-1)
    close(
        screen.figure("highest logits").data[0].x,
        [*logits[TOKEN].topk(8).values, logits[TOKEN, mat]],
        1e-3,
    )
    close(screen.figure("probabilities").data[0].x[:8], chances[TOKEN].topk(8).values, 1e-4)
    assert f"rank {1 + (logits[TOKEN] > logits[TOKEN, mat]).sum():,} of" in screen.finding
    _, normed, row, *_ = screen.table("logit").values()
    close([np.dot(normed, row), *screen.sum("Add the")], logits[TOKEN, mat], 2e-3)
    logit, best, _ = screen.sum("Minus the largest")
    power, total, share = screen.sum("Its share")
    assert [math.exp(logit - best) / total, power / total, share] == pytest.approx(
        [chances[TOKEN, mat].item()] * 3, rel=0.01
    )
    close(screen.figure("surprising").data[0].y, -chances[range(7), list(ids[1:])].log2(), 1e-3)


def test_every_positions_guess_and_surprise(open_run, expected):
    walk = open_run(SMOL, " ".join([BARKING] * 6))
    chances = expected(SMOL, walk.ids).logits[0].softmax(dim=1)
    *found, last = guesses(walk, range(3, len(walk.ids)))
    assert last.actual is None
    for guess, row, following in zip(found, chances[3:-1], walk.ids[4:], strict=True):
        assert (guess.best.token.id, guess.best.rank) == (row.argmax(), 1)
        assert guess.actual.rank == 1 + (row > row[following]).sum()
        close(guess.actual.probability, row[following], 1e-4)


@pytest.mark.slow
def test_markup_stays_text_in_charts_tables_and_csv(screens, open_run):
    labels = [token.label for token in open_run(SMOL, AWKWARD).tokens]
    screen = screens("logits", prompt=AWKWARD, open="positions")
    ticks = screen.figure("surprising").layout.xaxis.ticktext
    assert [html.unescape(tick) for tick in ticks] == labels[1:]
    assert not any("<" in tick for tick in ticks)
    assert list(screen.table("predictions")["token"]) == labels
    tables = screens("tokens", prompt="=1+1", open="numbers").all("table")
    assert "0,'=," in tables[0].attributes["table"]["csv"]


@pytest.mark.slow
def test_whole_rows_of_logits_come_by_position(open_run, tiny, expected):
    walk = open_run(tiny, " a b c" * 30)
    starts, chunks = zip(*logits_in_chunks(walk, range(3, 80), 64), strict=True)
    assert starts == (3, 67)
    close(
        [row.tolist() for chunk in chunks for row in chunk],
        expected(tiny, walk.ids).logits[0, 3:80],
        1e-3,
    )


@pytest.mark.slow
def test_the_guide_and_the_cross_entropy_speak_of_the_same_numbers(page, wanted, ids):
    screen = page("logits", card=2, open="positions")
    first, second = (numbers(x)[0] for x in screen.figure("highest logits").data[0].text[:2])
    gap, again, ratio = numbers(screen.all("guide-card")[0].text.partition("matter.")[2])[-3:]
    close([gap, again], first - second, 1e-9)
    assert ratio == pytest.approx(math.exp(gap), rel=0.05)
    loss = torch.nn.functional.cross_entropy(wanted.logits[0, :-1], torch.tensor(ids[1:]))
    assert f"it is {loss / math.log(2):.2f} bits per token" in screen.reply.screen.text
