"""The quantization page."""

import gguf
import numpy as np
import pytest

from tests.support import SMOL, close, numbers

pytestmark = pytest.mark.slow

VIEWS = [{}, {"outlier": 1, "bits": 8, "log_size": 6}, {"view": "model"}]


def last_digit(screen, start):
    """The size of one unit in the last place of a line's result."""
    lines = (line for sums in screen.all("sums") for line in sums.children)
    text = next(x for x in lines if x.children[0].text.startswith(start)).children[1].text
    return 10.0 ** -len(text.rpartition(" ")[2].partition(".")[2])


def rows_of(screen):
    (body,) = [n for n in screen.all("small-figures")[0].children if n.tag == "tbody"]
    return [[cell.text for cell in row.children] for row in body.children]


def test_the_block_is_the_checkpoints_own_as_gguf_rounds_it(screens, reference):
    screen = screens("quantization", layer=3, matrix="key", block=19, open="numbers")
    weights = reference(SMOL).model.layers[3].self_attn.k_proj.weight[1, 32:64].numpy()
    kind = gguf.GGMLQuantizationType.Q4_0
    stored = gguf.quantize(weights, kind)
    bars, dots, *_ = screen.figure("Weights and").data
    close(bars.y, weights, 0)
    close(dots.y, gguf.dequantize(stored, kind), 0)
    close(screen.table("block")["rounded"], dots.y, 0)
    assert numbers(screen.finding)[:4] == [4, 32, stored.nbytes, 64]
    close(numbers(screen.finding)[4], np.abs(dots.y - weights).mean(), 6e-4)
    assert "row 1, columns 32 to 63" in screen.reply.screen.text


@pytest.mark.parametrize("bits", [2, 3, 4, 5, 8])
def test_a_block_can_be_quantized_by_hand_from_the_screen(screens, model, bits):
    for pick in range(0, 32, 3):
        screen = screens("quantization", model=model, bits=bits, pick=pick, open="numbers")
        for start, work in (("Scale", np.divide), ("Divide", np.divide), ("Restore", np.multiply)):
            a, b, result = screen.sum(start)
            close(work(a, b), result, 0.501 * last_digit(screen, start))
        restored, weight, error = screen.sum("Error")
        close(restored - weight, error, 1e-9)
        integer, table = screen.sum("Restore")[0], screen.table("block")
        assert integer == table["integer"][pick]
        assert restored == pytest.approx(table["rounded"][pick], rel=2e-3)
        assert screen.sum("Block")[-1] == 4 * bits + 2


def test_an_outlier_spoils_its_neighbours_and_small_blocks_spare_most(screens):
    large = screens("quantization").click("A block with an outlier")
    bars, dots, *_ = large.figure("Weights and").data
    zeros, neighbours, _, with_it, without = numbers(large.finding)
    assert (zeros, neighbours) == ((dots.y == 0).sum(), 31)
    assert zeros > 20
    assert with_it > 3 * without
    small = large.follow({"log_size": 3}).figure("Weights and").data[1]
    assert np.abs(small.y - bars.y).mean() < np.abs(dots.y - bars.y).mean() / 2


def test_the_whole_model_at_four_bits(screens):
    screen = screens("quantization", view="model")
    assert (
        "changes from ·window to ·edge. The greedy text first differs at token 1" in screen.finding
    )
    rows = rows_of(screen)
    assert (rows[0][2], rows[2][1:]) == ("0.52", ["202 MiB", "57.0 MiB"])
    head = 2 * 49_152 * 576
    close(numbers(rows[3][2]), (212_336_640 + head) / (59_719_680 + head), 0.05)
    adopted = screen.click("Use these weights on every page")
    assert rows_of(adopted) == rows
    assert "21.8%" in str(adopted.follow({}, "logits").figures)


@pytest.mark.large
def test_the_fewest_bits_that_keep_the_top_token(screens):
    screen = screens("quantization", view="model")
    rows, widths = rows_of(screen), screen.click("Every width")
    assert widths.finding == "The smallest width that keeps ·window as the top token is 5 bits."
    assert rows_of(widths)[5] == ["4", "57.0 MiB", "·edge", "21.8%", "0.52", rows[1][2]]


@pytest.mark.parametrize("kind", ["gpt2", "qwen3_moe", "qwen3_5_moe_text"])
def test_the_sweeps_and_a_rows_short_last_block_open_on_tiny_models(screens, family, kind):
    run = {"model": family(kind), "layer": 0}
    screen = screens("quantization", view="matrices", **run)
    damage, shares = (screen.figure(x).data[0].x for x in ("Damage by", "Size by"))
    assert list(damage) == sorted(damage, reverse=True)
    close(shares.sum(), 1, 1e-9)
    assert screen.figure("Damage by").layout.yaxis.ticktext[0] in screen.finding
    assert len(rows_of(screens("quantization", view="widths", **run))) == 8
    short = screens("quantization", matrix="FFN up", block=1, pick=20, **run)
    assert (short.messages, len(short.figure("Weights and").data[0].y)) == ([], 4)


def test_bad_options_get_a_message(screens, tiny):
    for options, cause in [
        ({"bits": 9}, "Bits must be from 2 to 8, not 9"),
        ({"weights": "q4_k"}, "is not one of these"),
    ]:
        (message,) = screens("quantization", model=tiny, **options).messages
        assert cause in message
