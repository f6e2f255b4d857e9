"""Memory and the bounds on time, against published figures, hand calculations and real passes."""

import json
from dataclasses import replace
from functools import cache

import pytest
import torch
import transformers
from torch.utils.flop_counter import FlopCounterMode

from inference import InputError, Run, Workbench
from inference.analyses.cost import size_of_model
from inference.analyses.cost_report import size_report
from inference.analyses.parts import measurable, measure_parts
from inference.analyses.split_layer import even_splits, split_layer
from inference.analyses.stopwatch import Stopwatch
from inference.sizing import stand_in
from inference.sizing.count import count
from inference.sizing.deployment import Deployment
from inference.sizing.devices import DEVICES, Device
from inference.sizing.known import KNOWN
from inference.sizing.work import Pass, pairs_seen, work_of
from tests.support import BARKING, close
from tests.tiny_models import FAMILIES
from tokenwalk import cli

pytestmark = pytest.mark.slow

H100, GIB = DEVICES["H100 SXM"], 2**30
LLAMA_2_13B = KNOWN["Llama-3.1-8B"] | {
    **{"num_hidden_layers": 40, "hidden_size": 5120, "intermediate_size": 13824},
    **{"num_attention_heads": 40, "num_key_value_heads": 40, "vocab_size": 32000},
}


@cache
def sized(name):
    return count(json.dumps(KNOWN[name]))


def on_h100(name, context=8192, batch=1, **more):
    return Deployment(sized(name), H100, context, batch, **more)


def total(size, one, what="flops"):
    return sum(getattr(work, what) for work in work_of(size, one).values())


def test_the_published_step_times_of_llama_2_13b():
    """From "How to Scale Your Model": 8 chips of 820 GB/s and 197 TFLOP/s, at 8,192 tokens."""
    size, chip = count(json.dumps(LLAMA_2_13B)), Device(16 * GIB, 820e9, 197e12)
    for batch, published in ((1, 4.98e-3), (8, 12.13e-3), (64, 69.33e-3)):
        plan = Deployment(size, chip, 8192, batch, n_devices=8)
        assert plan.decode.seconds == pytest.approx(published, rel=0.02)
        assert plan.bytes_per_step / (8 * 820e9) == pytest.approx(published, rel=0.02)


def test_an_h100_holds_64_sequences_beside_llama_8b():
    plan = on_h100("Llama-3.1-8B")
    assert replace(plan, allowance=0).largest_batch == 64
    assert plan.largest_batch == (0.9 * 81_559 * 2**20 - 2 * 8_030_261_248) // GIB == 56


@pytest.mark.parametrize("parallelism", ["tensor", "pipeline", "expert"])
@pytest.mark.parametrize("name", ["Llama-3.1-8B", "Qwen3.5-27B", "Qwen3-235B-A22B"])
def test_the_largest_batch_is_the_last_that_fits(name, parallelism):
    plan = on_h100(name, n_devices=8, parallelism=parallelism)
    assert replace(plan, batch=plan.largest_batch).fits
    assert not replace(plan, batch=plan.largest_batch + 1).fits
    one, tensor = replace(plan, n_devices=1, batch=5), on_h100(name, batch=5)
    assert one.memory == tensor.memory
    assert (one.decode, one.bytes_per_step) == (tensor.decode, tensor.bytes_per_step)


def test_a_batch_reads_the_experts_that_it_reaches():
    size, expert = sized("Qwen3-235B-A22B"), 94 * 3 * 4096 * 1536 * 2
    for batch, read in ((1, 8), (32, 111.8), (10_000, 128)):
        assert round(work_of(size, Pass(batch, 1, 1))["Experts"].bytes / expert, 1) == read


def test_kv_heads_that_cannot_be_split_are_copied():
    four, eight = (on_h100("Qwen3-235B-A22B", n_devices=n) for n in (4, 8))
    cache = 8192 * 192_512
    assert four.memory.cache == eight.memory.cache == cache / 4
    assert eight.bytes_per_step - four.bytes_per_step == cache
    assert on_h100("DeepSeek-V3", n_devices=8).memory.cache == 8192 * 70_272


def test_what_crosses_between_devices():
    tensor = on_h100("Llama-3.1-70B", batch=32, n_devices=4)
    assert tensor.decode.parts[-1].bytes == 2 * 80 * 32 * 8192 * 2 * (2 * 3 / 4)
    assert tensor.decode.parts[-1].seconds == tensor.decode.parts[-1].bytes / 450e9
    pipeline, alone = replace(tensor, parallelism="pipeline"), on_h100("Llama-3.1-70B", batch=8)
    assert pipeline.decode.parts[-1].bytes == 3 * 8 * 8192 * 2
    assert pipeline.decode.parts[:-1] == alone.decode.parts
    assert pipeline.bytes_per_step == 4 * alone.bytes_per_step
    experts = on_h100("DeepSeek-V3", batch=64, n_devices=32, parallelism="expert")
    assert experts.decode.parts[-1].bytes == 2 * 58 * 2 * 8 * (31 / 32) * 7168 * 2
    routed = 58 * 256 * 3 * 7168 * 2048
    assert experts.memory.weights == 2 * (671_026_404_352 - routed + routed / 32)


def test_flop_equal_those_that_torch_counts():
    fields = KNOWN["SmolLM2-135M"] | {"num_hidden_layers": 2}
    with torch.device("meta"):
        config = transformers.AutoConfig.for_model(**fields)
        model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
        with FlopCounterMode(display=False) as counter:
            mask = torch.zeros(3, 1, 300, 300)
            model(torch.zeros(3, 300, dtype=torch.long), attention_mask=mask, logits_to_keep=1)
    ours = total(count(json.dumps(fields)), Pass(3, 300, 300, is_prefill=True, tiled=False))
    assert ours == pytest.approx(counter.get_total_flops(), rel=0.001)


@pytest.mark.parametrize(("new", "reach"), [(1, 99), (9, 99), (9, 4), (5, 6), (1, 4)])
def test_pairs_under_a_mask_and_a_window(new, reach):
    wanted = sum(0 <= q - k < reach for q in range(9 - new, 9) for k in range(9))
    assert pairs_seen(Pass(1, new, 9), reach) == wanted


def test_sparse_attention_reads_all_index_keys_but_only_the_best_latents():
    config = KNOWN["DeepSeek-V3"] | {"model_type": "deepseek_v32", "num_hidden_layers": 1}
    read = work_of(count(json.dumps(config)), Pass(1, 1, 100_000))["Full attention"].bytes
    assert read == 2 * (100_000 * 128 + 2048 * 576)


def test_the_command_and_its_options(capsys):
    words = ["size", "Llama-3.1-70B", "--gpu", "h100 sxm", "--batch", "32", "--context", "8,192"]
    assert cli.main([*words, "--gpus", "4", "--weight-bits", "8", "--kv-bits", "4", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    read = 70_553_706_496 - 128_256 * 8192 + 32 * 8192 * 327_680 / 4
    assert found["fits"] is True
    assert found["bytes_per_step"] == pytest.approx(read, rel=1e-6)
    assert found["step_seconds"] == pytest.approx(read / (4 * 3.35e12), rel=0.05)
    assert cli.main([*words, "--gpus", "3"]) == 0
    assert "do not divide evenly" in (said := capsys.readouterr().out)
    assert "bounds" in said
    report = size_report("Llama-3.1-70B", gpus=2, batch=32)
    assert (report["fits"], report["fewest_gpus"]) == (False, 4)
    assert "fits" not in size_report(json.dumps(KNOWN["Qwen3-0.6B"]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"gpu": "B9000"}, "Choose one of: H100 SXM, H200"),
        ({"gpus": 0}, "gpus must be a whole number from 1"),
        ({"batch": 1.5}, "batch must be a whole number"),
        ({"kv_bits": 64}, "from 1 to 32"),
        ({"parallelism": "data"}, "tensor, pipeline, expert"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        size_report("Llama-3.1-8B", **options)


@pytest.mark.parametrize("kind", FAMILIES)
def test_the_slices_of_a_layer_add_up_to_the_whole(open_run, family, kind):
    walk = open_run(family(kind), BARKING)
    for n_devices in even_splits(walk.info):
        found = split_layer(walk, walk.info.cached_layers[-1], 6, n_devices)
        for partials in (found.attention, found.ffn):
            scale = abs(partials.recorded).max()
            close(partials.results.sum(axis=0), partials.recorded, 1e-4 * scale)
            assert abs(partials.results[0] - partials.recorded).max() > 0.01 * scale


@pytest.mark.parametrize("backend", ["fast", "plain"])
@pytest.mark.parametrize("kind", ["llama", "gpt2", "qwen3_5_moe_text"])
def test_a_stand_in_does_the_arithmetic_that_the_formulas_count(family, kind, backend, monkeypatch):
    """Also where only slices are built. Norms and the router's width leave a few percent."""
    walk = Workbench("cpu", backend=backend).open(Run(family(kind)))
    size = size_of_model(walk, walk.run.model)
    monkeypatch.setattr(stand_in, "MOST_HEAD", size.shape.head // 3)
    monkeypatch.setattr("inference.analyses.parts.this_machine", lambda *_: H100)
    one = measurable(1, 24, is_prefill=True)
    found = measure_parts(walk, Stopwatch(walk), size, one)
    assert [part.name for part in found.predicted] == list(work_of(size, one))
    assert (found.seconds > 0).all()
    assert "Output head" in found.sliced
    if backend == "plain":  # torch counts only its public operators
        counted = 0
        for piece in stand_in.StandIn(size, one, walk.model.embeddings, backend).pieces():
            with FlopCounterMode(display=False) as counter:
                piece.run()
            counted += piece.times * counter.get_total_flops()
        assert counted == pytest.approx(total(size, replace(one, tiled=False)), rel=0.1)


def test_measuring_refuses_what_it_cannot_build_or_hold(open_run, tiny, monkeypatch):
    walk, one = open_run(tiny, BARKING), measurable(1, 8, is_prefill=False)
    with pytest.raises(InputError, match="latent attention"):
        measure_parts(walk, Stopwatch(walk), sized("DeepSeek-V3"), one)
    _ = walk.model
    monkeypatch.setattr("inference.loading.memory.free_bytes", lambda _: 10**9)
    with pytest.raises(InputError, match=r"up to 4\.\d+ GB of memory, and 1\.00 GB are free"):
        measure_parts(walk, Stopwatch(walk), sized("Qwen3.5-27B"), one)
