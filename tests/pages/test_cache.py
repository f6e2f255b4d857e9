"""The cache page: its numbers against transformers' model, and what its controls do."""

import pytest

from inference import InputError
from inference.analyses.cache import reuse, stored
from inference.analyses.rounding import damage
from tests.support import (
    CHAT,
    GPT2,
    HEAD,
    LAYER,
    SMOL,
    TOKEN,
    assert_strip,
    close,
    numbers,
)


def card(screen):
    return screen.all("guide-card")[0].text


def test_cache(page, wanted, inside, model):
    screen, kv = page("cache", ids="290"), inside["kv head"]
    for at, entry in enumerate(screen.all("entry")):
        assert_strip(entry.children[1], inside["cache"].keys[0, kv, at])
        assert_strip(entry.children[2], inside["cache"].values[0, kv, at])
    read = [float(n.text.rstrip("%")) / 100 for n in screen.all("read")]
    close(read, wanted.attentions[LAYER][0, HEAD, TOKEN, : TOKEN + 1], 0.006)
    per_token = 73_728 if model == GPT2 else 46_080
    assert list(screen.figure("Bytes in the cache").data[0].y) == [
        per_token * n for n in range(1, 9)
    ]


@pytest.mark.slow
def test_it_opens_on_a_grown_cache_and_leaves_the_run_alone(screens, expected, open_run):
    screen = screens("cache")
    assert "ids" not in screen.params
    assert numbers(screen.finding) == [9, 5 + 6 + 7 + 8 + 9]
    assert (screen.figure("Positions computed").data[0].z > 0).sum() == 35
    assert "35 positions" in card(screen)
    assert "46,080 bytes" in card(screen.follow({"card": 4}))
    adopted = screen.click("Use this example")
    assert (adopted.finding, adopted.all("example")) == (screen.finding, [])
    ids = open_run().ids + tuple(map(int, adopted.params["ids"].split(".")))
    layer, head = int(screen.params["layer"]), int(screen.params["head"])
    keys = expected(SMOL, ids).past_key_values.layers[layer].keys[0, head // 3]
    assert_strip(screen.all("entry")[8].children[1], keys[8])


@pytest.mark.slow
@pytest.mark.parametrize("run", [{"max_new_tokens": 0}, {"window": 5}, {"no_mask": 1}], ids=str)
def test_the_sentence_holds_where_the_cache_cannot_grow_or_help(screens, tiny, run):
    screen = screens("cache", model=tiny, **run)
    assert (screen.messages, numbers(screen.finding)) == ([], [35 if "no_mask" in run else 5])


@pytest.mark.slow
def test_a_rounded_cache_has_its_own_size_everywhere(screens):
    per_token = 2 * 30 * 3 * (64 * 2 // 8 + 8)
    screen = screens("cache", cache_bits=2, ids="290", open="sharing", card=4)
    assert screen.figure("Bytes in the cache").data[0].y[-1] == 6 * per_token
    assert f"Cache size: {6 * per_token:,} bytescalculated" in screen.reply.screen.text
    assert screen.table("cache-designs")["bytes per token"][1] == per_token
    assert f"{per_token:,} bytes" in card(screen)


@pytest.mark.slow
def test_the_rounding_view_opens_on_the_runs_own_bits(screens, tiny):
    screen = screens("cache", model=tiny, view="round", cache_bits=2)
    assert list(screen.figure("exact and rounded").data[0].x) == [12 * 8 * 4, 12 * (2 + 8)]
    assert numbers(screen.finding)[:2] == [2, 3.2]


@pytest.mark.slow
def test_the_next_request_can_be_cleared_and_does_not_outlive_its_text(screens, tiny):
    screen = screens("cache", model=tiny, view="reuse", edited="The cat ran")
    assert "edited" not in screen.click("Reset").params
    assert "edited" not in screen.click("Use a chat instead").params
    too_long = screen.follow({"edited": " a" * 400})
    assert "The next request could not be run" in too_long.messages[0]
    assert too_long.all("reused")


@pytest.mark.slow
def test_negative_indices_count_from_the_end(open_run, tiny, family):
    walk = open_run(tiny)
    last, same = stored(walk, -1, -1, -1), stored(walk, 2, 5, 4)
    assert last.rows == same.rows
    close([last.keys[4], last.query], [same.keys[4], same.query], 0)
    close(last.read, same.read, 0)
    close(reuse(walk, walk.run, -3, -6).keys, reuse(walk, walk.run, 0, 0).keys, 0)
    with pytest.raises(InputError, match="There is no head -7"):
        stored(walk, 0, -7, 0)
    with pytest.raises(InputError, match="linear attention"):
        stored(open_run(family("qwen3_5_text")), -1, 0, 0)


@pytest.mark.slow
def test_prefix_reuse_is_counted(screens):
    edited = screens("cache", view="reuse", edited="The cat sat by the door")
    assert numbers(edited.finding)[:3] == [3, 6, 3]
    assert numbers(edited.finding)[3] < 1e-3
    kept, total, computed, _ = numbers(
        screens("cache", view="reuse", messages=CHAT, ids="504.2").finding
    )
    assert (kept, kept + computed) == (36, total)


@pytest.mark.slow
def test_switching_the_cache_off(screens):
    screen = screens("cache", view="off").click("A 4-token prompt")
    assert screen.finding.startswith("The same 20 tokens took 23 positions with the cache and 270")
    assert (screen.figure("computed: Without").data[0].z > 0).sum() == 270
    assert (screen.figure("computed: With the").data[0].z > 0).sum() == 23


@pytest.mark.slow
def test_fewer_bits_do_more_damage_and_rotation_less(open_run):
    text = (
        "The harbour was quiet that morning, and the fishermen sat mending their nets while gulls"
        " circled above the grey water, waiting for the first boats to return."
    )
    found = {(d.bits, d.rotation): d.divergence for d in damage(open_run(SMOL, text), ())}
    assert found[8, False] < 0.002 < 0.02 < found[4, False] < found[3, False] < found[2, False]
    assert all(found[bits, True] < found[bits, False] for bits in (4, 3, 2))
