"""The serving page: its sentences against its pictures, and what its controls do."""

import numpy as np
import pytest

from tests.support import AWKWARD, close, numbers

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def serving(screens, tiny):
    """The tiny model draws no stop token, so the replies have 26, 8, 9, 10, 16 and 9 tokens."""
    return lambda **options: screens("serving", **({"model": tiny} | options))


def cells(screen, kind):
    """By request: the passes that have a cell of this kind."""
    return [
        [
            int(numbers(cell.attributes["style"])[0])
            for cell in lane.children
            if kind in cell.attributes["class"]
        ]
        for lane in screen.all("pass-cells")
    ]


def card(screen):
    return screen.all("guide-card")[0].text


def test_the_three_policies_equal_a_schedule_worked_by_hand(serving):
    screen = serving(open="waits")
    assert numbers(screen.finding) == [6, 27, 51, 78]
    assert cells(screen, "prefill") == [[1], [1], [3], [9], [12], [19]]
    assert [len(waits) for waits in cells(screen, "waits")] == [0, 0, 0, 4, 5, 10]
    table = screen.table("serving-waits")
    assert table["waits"][:12] == (0, 0, 0, 4, 5, 10, 0, 0, 24, 22, 20, 34)
    assert table["why"][3] == "the batch is full (4)"
    static = screen.click("Static")
    assert cells(static, "prefill") == [[1], [1], [27], [27], [27], [43]]
    assert "waiting: the running batch must finish first" in static.all("said")[2].text
    assert numbers(card(screen.follow({"card": 1, "batching": "continuous"})))[-4:] == [
        51,
        27,
        10,
        34,
    ]


def test_sliders_replay_without_the_engine(serving):
    answers = serving().screens.site.engine.answers
    asked = len(answers)
    assert numbers(serving(gap=0, batch=6, pool=320, block=4).finding) == [6, 26, 26, 78]
    assert serving(gap=20, at=20, batch=1).all("cache-block")
    assert "No request is running" in serving(gap=20, at=35).reply.screen.text
    assert len(answers) == asked


def test_the_pool_shows_what_the_tables_and_the_sentence_say(serving):
    screen = serving(at=12)
    tables = [numbers(row.children[1].text) for row in screen.all("block-table")]
    assert [table[:2] for table in tables] == [[0, 1]] * 3
    free = [numbers(block.attributes["title"])[0] for block in screen.all("free")]
    assert sorted({*free, *(block for table in tables for block in table)}) == list(range(20))
    filled = sum(numbers(block.attributes["title"])[1] for block in screen.all("cache-block"))
    held = 8 * (20 - len(free))
    assert f"{filled:.0f} of the {held} held slots are filled. Sharing saves 32" in (
        screen.reply.screen.text
    )


@pytest.mark.parametrize("options", [{}, {"block": 32, "batching": "single"}], ids=str)
def test_the_waste_is_that_of_the_charts(serving, options):
    screen = serving(view="memory", card=2, **options)
    shares = []
    for name in ("Reserved", "Paged"):
        filled, empty = (sum(x.y) for x in screen.figures[f"Slots in each pass: {name}"].data)
        shares.append(round(100 * empty / (filled + empty)))
    assert numbers(screen.finding)[:2] == numbers(card(screen))[-2:] == shares
    assert shares[0] > shares[1] or options


def test_shrinking_the_memory_preempts_a_request_whose_reply_stays_the_same(serving):
    screen = serving(memory="reserved", card=4).click("Shrink the memory")
    (first, request), *_ = sorted((x[0], i) for i, x in enumerate(cells(screen, "preempted")) if x)
    assert f"In pass {first}," in card(screen)
    assert "preempted" in screen.all("said")[request].text
    assert len(cells(screen, "prefill")[request]) > 1
    assert screen.follow({"open": "check"}).table("serving-replies")["same as alone"] == (True,) * 6


def test_the_times_are_those_of_the_timelines(serving):
    screen = serving(view="times")
    for row, figure in zip(screen.all("policy")[1:], screen.figures.values(), strict=True):
        bars, (tokens, total) = figure.data[0], numbers(row.children[0].text)
        ends, lanes = np.add(bars.base, bars.x), np.array(bars.y)
        gaps = np.concatenate([np.diff(ends[lanes == request]) for request in range(6)])
        _, between, rate = (numbers(cell.text)[0] for cell in row.children[2:])
        close([total, between], [ends.max(), gaps.mean()], 0.051)
        assert (tokens, rate) == (78, round(78_000 / total))


def test_chunks_end_the_stall_of_a_long_prompt(screens):
    screen = screens("serving", view="chunks")
    whole, _, chunked = numbers(screen.finding)
    for stall, figure in zip((whole, chunked), screen.figures.values(), strict=True):
        bars = figure.data[0]
        is_decode = (np.array(bars.marker.opacity) < 1) & (np.array(bars.y) < 2)
        close(stall, np.array(bars.x)[is_decode].max(), 0.051)
    n_long = numbers(figure.layout.yaxis.ticktext[2])[0]
    close(whole, 1000 * 2 * 106_168_320 * (n_long + 2) / 500e9, 6)  # the matrices alone
    assert whole > 5 * chunked


def test_a_request_of_ones_own(serving):
    screen = serving(own=AWKWARD)
    assert screen.all("who")[6].children[0].text == AWKWARD
    assert len(screen.click("Remove my request").all("who")) == 6
    refused = serving(own=" a" * 270)
    assert "the limit is 256" in refused.messages[0]
    assert len(refused.all("who")) == 6


def test_settings_that_cannot_work_are_named(serving, family):
    assert "Pool size must be from 55 to 512, not 8" in serving(pool=8).messages[0]
    hybrid = serving(model=family("qwen3_5_text"), memory="shared")
    assert "cannot share prefixes" in hybrid.messages[0]
    assert hybrid.all("cache-block")
    assert "do not apply" in serving(no_mask=1).all("lede")[0].text


def test_play_steps_to_the_last_pass_and_stops(serving):
    assert serving().click("▶ Play").reply.next_step[0].params == {"at": "2"}
    end = serving(play=1, at=27)
    assert (end.reply.next_step, "play" in end.params) == (None, False)
