"""The cost page: its numbers against hand calculations, and what its controls do."""

import json

import pytest

from inference.analyses.cost_report import size_report
from tests.support import GPT2, close, numbers
from viz.markup import Go

pytestmark = pytest.mark.slow

VIEWS = [{}, {"view": "speed"}, {"view": "devices", "gpus": 8, "parallelism": "pipeline"}]
WEIGHTS, TABLE, GIB = 2 * 8_030_261_248, 2 * 128_256 * 4096, 2**30


def card(screen):
    return screen.all("guide-card")[0].text


def test_sizing_llama_for_a_gpu(screens):
    screen = screens("cost")
    assert screen.sum("One sequence of 8,192") == [1.0]
    assert screen.sum("Largest batch") == [(0.9 * 81_559 * 2**20 - WEIGHTS) // GIB] == [56]
    cache = GIB * (7168 + 512) / 8192  # on average, while the reply grows
    assert numbers(screen.finding) == [56, 8192, 64, 1, round(3.35e12 / (WEIGHTS - TABLE + cache))]
    assert "Weights 15.0 GiB" in screen.all("memory-bar")[0].text
    assert "take 15.0 GiB" in card(screen)
    assert "56" in card(screen.follow({"card": 1}))


@pytest.mark.parametrize(
    ("typed", "memory"), [("24", 24e9), ("24 GiB", 24 * GIB), ("40,000 MiB", 40_000 * 2**20)]
)
def test_a_typed_device(screens, typed, memory):
    own = {"gpu": "Typed in below", "gb": typed, "gb_per_s": "1,008"}
    screen = screens("cost", **own, kv_bits=8, context="32,768", allowance="25%")
    assert screen.messages == []
    assert screen.sum("Largest batch") == [(0.75 * memory - WEIGHTS) // (2 * GIB)]


def test_the_gpus_and_the_price_of_llama_70b_for_32_users(screens):
    screen = screens("cost").click("70B for 32 users")
    assert screen.finding.endswith("It fits on 4 GPUs.")
    screen = screen.follow({"gpus": 4, "price": "$3"}).click("Speed and price")
    _, speed, _, cost, low, high = numbers(screen.finding)
    assert speed == pytest.approx(
        size_report("Llama-3.1-70B", gpus=4, batch=32, input_tokens=7168, output_tokens=1024)[
            "expected_tokens_per_second"
        ],
        abs=0.5,
    )
    assert low < cost < high
    assert cost == pytest.approx(4 * 3 / 3600 / speed * 1e6, rel=0.003)
    points = screen.figure("Speed per user").data[0]
    assert round(points.x[list(map(tuple, points.customdata)).index((32,))]) == speed


def test_published_measurements_stand_beside_the_expected_time_and_the_bound(screens):
    screen = screens("cost", view="published")
    bound, expected, measured = (list(bar.y) for bar in screen.figure("one GPU to eight").data)
    assert measured == [7.42, 4.83, 3.29, 2.73]
    assert numbers(screen.finding) == [round(x[0] / x[-1], 1) for x in (bound, measured, expected)]
    assert "aiconfigurator" in screen.all("picture")[0].text
    assert "Your 2.73 ms" in screen.click("Where does the time go on 8 GPUs?").finding


def test_the_two_pages_share_their_case(screens):
    screen = screens("cost", sized="Llama-3.1-70B", gpus=4, batch=32, sized_weights="fp8")
    ahead = next(x for x in screen.nodes if x.attributes.get("href", "").startswith("./optimize"))
    there = screen.go(Go(**json.loads(ahead.attributes["data-go"])))
    assert there.path == "optimize"
    assert {
        "sized": "Llama-3.1-70B",
        "batch": "32",
        "sized_weights": "fp8",
    }.items() <= there.params.items()


def test_a_batch_reads_more_experts_and_extra_gpus_copy_the_cache(screens):
    screen = screens("cost", sized="Qwen3-235B-A22B", batch=32, gpus=8, view="speed")
    assert "111.8 of each layer's 128 experts" in screen.all("picture")[0].text
    screen = screen.click("Several GPUs")
    assert "stored 2 times" in screen.finding
    assert [box.children[3].text[-1] for box in screen.all("gpu")] == ["0", "0", "1", "3"]
    assert "experts 112–127" in screen.click("Expert").all("gpu")[-1].text


@pytest.mark.parametrize("field", ["config", "sized"])
def test_a_pasted_config_is_sized_with_its_assumptions(screens, field):
    text = {"num_hidden_layers": 34, "hidden_size": 2560, "intermediate_size": 10240}
    config = {"model_type": "gemma3", "text_config": text, "vision_config": {}}
    screen = screens("cost", **{field: json.dumps(config, indent=1)})
    assert (screen.sum("Parameters"), screen.sum("KV cache per")) == ([3_880_263_168], [139_264])
    assert "vision encoder" in screen.all("picture")[0].text
    assert "num_attention_heads 8" in screen.all("picture")[0].text


@pytest.mark.parametrize("path", ["cost", "optimize"])
@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"config": "{"}, "not JSON"),
        ({"gpu": "B9000"}, "H100 SXM, H200"),
        ({"gpus": 0}, "from 1 to 1,024"),
        ({"gpu": "Typed in below", "gb": "24 apples"}, "a size such as"),
    ],
)
def test_bad_input_is_named_and_the_controls_stay(screens, path, params, cause):
    screen = screens(path, **params)
    assert [cause in text for text in screen.messages] == [True]
    assert screen.all("case")


@pytest.mark.parametrize("name", ["SmolLM2-135M", "Qwen3.5-0.8B", "DeepSeek-V3"])
def test_every_view_opens_at_the_ends_of_its_ranges(screens, name):
    ends = ({"context": 1, "allowance": 1}, {"context": 10**8, "batch": 10**6, "gpus": 1024})
    for end, parallelism in zip((*ends, ends[1]), ("tensor", "pipeline", "expert"), strict=True):
        for view in ("memory", "speed", "devices"):
            screen = screens("cost", sized=name, view=view, parallelism=parallelism, **end)
            assert screen.messages == []
        for view in ("decode", "prefill", "layout", "hybrid"):
            screen = screens("optimize", sized=name, view=view, parallelism=parallelism, **end)
            assert screen.messages == []


def test_the_slices_add_up_to_what_transformers_computes(page, inside):
    screen = page("cost", open="split")
    sums = [numbers(x.text) for x in screen.all("formula") if x.text.startswith("first number")]
    for (*terms, total), name in zip(sums, ("attn", "ffn"), strict=True):
        assert round(sum(terms), 5) == total
        close(total, inside[name][6, 0].detach(), 1e-3)


def test_an_uploaded_config_is_sized(app, bench):
    app.open("cost", open="own").page.locator("input[name=config_file]").set_input_files(
        bench.files(GPT2).config() / "config.json"
    )
    app.page.get_by_text("124,439,808").wait_for()
    app.settled().page.reload()
    assert "124,439,808" in app.settled().text(".screen > main")
