"""Each edit against the same cut made on transformers' model."""

import contextlib
import random
import re

import numpy as np
import pytest
import torch

from inference import Edits, Sampling
from inference.analyses.experiments import importance, outcome, random_control
from inference.analyses.head_sweep import ROWS, sweep
from inference.analyses.heads import find_heads, repeated_ids
from inference.analyses.stopwatch import Stopwatch
from inference.analyses.timed_generation import timed_generation
from inference.base.arrays import largest
from inference.run.edits import Patch
from tests.support import BARKING, GPT2, SMOL, close
from ui.state.link import read_link, write_link

pytestmark = pytest.mark.slow

VIEWS = [{"view": "edit"}, {"view": "induction"}]
SOURCE = "The cat that I saw there was sleeping"


def logits_under(theirs, ids, *hooks, **inputs):
    with contextlib.ExitStack() as stack:
        for hook in hooks:
            stack.enter_context(hook)
        return theirs(torch.tensor([ids]), **inputs).logits[0, -1]


def assert_edit(open_run, edits, wanted, model=SMOL):
    walk = open_run(model, BARKING, edits=edits)
    close(walk.trace.logits(), wanted, 1e-3)
    assert (open_run(model, BARKING).trace.logits() - wanted).abs().max() > 0.01
    assert read_link(write_link(walk.run), model).run == walk.run


def test_scaling_a_head_an_ffn_and_a_layer(open_run, reference):
    theirs, ids = reference(SMOL), open_run(SMOL, BARKING).ids
    layers, factors = theirs.model.layers, torch.ones(9, 64).index_fill(0, torch.tensor(8), 2.5)
    wanted = logits_under(
        theirs,
        ids,
        layers[13].self_attn.o_proj.register_forward_pre_hook(
            lambda _, x: x[0] * factors.flatten()
        ),
        layers[20].mlp.register_forward_hook(lambda _, __, out: out * 0.5),
        layers[6].register_forward_hook(lambda _, taken, __: taken[0]),
    )
    assert_edit(open_run, Edits(scaled=((13, 8, 2.5), (20, "ffn", 0.5), (6, "layer", 0.0))), wanted)


def test_removing_positions(open_run, reference, model):
    theirs, ids = reference(model), open_run(model, BARKING).ids
    if model == GPT2:
        hook = theirs.transformer.wpe.register_forward_hook(lambda _, __, out: out * 0)
    else:
        hook = theirs.model.rotary_emb.register_forward_hook(
            lambda _, __, x: (x[0] * 0 + 1, x[1] * 0)
        )
    assert_edit(open_run, Edits(no_positions=True), logits_under(theirs, ids, hook), model)


def test_without_the_mask_nothing_is_cached(open_run, reference, screens):
    edits, ids = Edits(no_mask=True), open_run(SMOL, BARKING).ids
    open_run(SMOL, "The dog that", edits=edits).trace.logits()  # a prefix that must not be reused
    everything = torch.zeros(1, 1, len(ids), len(ids))
    assert_edit(open_run, edits, logits_under(reference(SMOL), ids, attention_mask=everything))
    walk = open_run(edits=edits, max_new_tokens=3)
    timed = timed_generation(walk, Stopwatch(walk))
    assert timed.positions == (5, 6, 7)
    screen = screens("attention", no_mask=1, token=1, key=3)
    assert not np.isnan(screen.figure("each query").data[0].z).any()
    assert "2 tokens ahead" in screen.finding
    assert "no causal mask" in screen.all("notices")[0].text


@pytest.mark.parametrize("tap", ["resid_pre", "head_out", "k", "v", "ffn_out"])
def test_patching(open_run, reference, tap):
    theirs, layer = reference(SMOL), reference(SMOL).model.layers[13]
    ids, source = (open_run(SMOL, text).ids for text in (BARKING, SOURCE))
    head = 2 if tap in ("k", "v") else 8
    part = slice(None) if tap in ("resid_pre", "ffn_out") else slice(head * 64, head * 64 + 64)
    attention, kept = layer.self_attn, []
    module = {
        "resid_pre": layer,
        "head_out": attention.o_proj,
        "k": attention.k_proj,
        "v": attention.v_proj,
        "ffn_out": layer.mlp,
    }[tap]

    def swap(tensor):
        kept.append(tensor[0, 1, part].clone())
        tensor[0, 1, part] = kept[0]

    if tap in ("resid_pre", "head_out"):
        hook = module.register_forward_pre_hook(lambda _, taken: swap(taken[0]))
    else:
        hook = module.register_forward_hook(lambda _, __, out: swap(out))
    with hook:
        logits_under(theirs, source)
        wanted = logits_under(theirs, ids)
    assert_edit(open_run, Edits(patch=Patch(tap, 13, head, 1, source)), wanted)


def test_patching_a_value_changes_all_three_of_its_query_heads(screens, open_run):
    screen = screens(
        "experiments",
        prompt=BARKING,
        layer=13,
        head=5,
        token=1,
        open="patch",
        tap="v",
        source=SOURCE,
    )
    edits = read_link(screen.click("Patch token 1 in layer 13").params, SMOL).run.edits
    before, after = (
        open_run(SMOL, BARKING, edits=e).trace.replay(13, [6])["head_out"] for e in (Edits(), edits)
    )
    assert ((before - after).abs().amax((1, 2)) > 1e-4).nonzero().flatten().tolist() == [3, 4, 5]


def test_induction_heads_matter_more_than_random_ones(open_run, bench):
    words = [
        t.text
        for t in bench.tokenizer(GPT2).vocabulary[1000:9000]
        if t.text[1:].isalpha() and t.text[0] == " "
    ]
    text = "".join(random.Random(0).sample(words, 25)) * 2
    plain = open_run(GPT2, text, sampling=Sampling(temperature=0))
    heads = tuple(divmod(i, 12) for i in largest(find_heads(plain).induction.ravel(), 5))
    cut = Edits(zeroed_heads=heads)
    controls = [random_control(cut, plain.info, seed) for seed in range(5)]
    assert all(len(c.scaled) == 5 and not {x[:2] for x in c.scaled} & set(heads) for c in controls)
    base, hurt, *others = (outcome(plain.but(edits=e)).surprise for e in (Edits(), cut, *controls))
    assert hurt - base > 0.3
    assert hurt - base > 3 * (np.mean(others) - base)


def test_the_sweep_measures_each_head(screens, open_run, tiny):
    found = importance(open_run(tiny))
    before, after = (
        open_run(tiny, edits=e).trace.logits().double().log_softmax(-1)
        for e in (Edits(), Edits(((1, 4),)))
    )
    close(found[1, 4], (before.exp() * (before - after)).sum(), 1e-6)
    close(
        screens("experiments", model=tiny, open="sweep").figure("each head").data[0].z,
        found.T / found.max(),
        1e-6,
    )


@pytest.mark.parametrize("kind", ["gpt2", "gemma3_text", "granitemoe", "qwen3_5_text"])
def test_trying_all_heads_in_one_pass_equals_a_pass_for_each(open_run, family, kind):
    walk = open_run(family(kind), BARKING, edits=Edits(((1, 2),), first_position=3))
    found = sweep(walk, -1)
    assert found.is_exact
    close(found.divergence, importance(walk), 1e-5)


def test_a_longer_text_gets_an_estimate_and_exact_values(screens, open_run, reference, tiny):
    walk = open_run(tiny, f"{BARKING} at the cat on the mat. Then it ran to the old red door")
    model, ids, width = reference(tiny), torch.tensor([walk.ids]), walk.info.d_head

    def with_head_off(layer, head, rows):
        def switch_off(_, inputs):
            inputs[0][0, rows, head * width : (head + 1) * width] = 0

        with model.model.layers[layer].self_attn.o_proj.register_forward_pre_hook(switch_off):
            after = model(ids).logits[0, -1].double().log_softmax(-1)
        before = model(ids).logits[0, -1].double().log_softmax(-1)
        return (before.exp() * (before - after)).sum()

    screen = screens("experiments", model=tiny, prompt=walk.run.prompt, open="sweep")
    best, last = screen.table("best-heads"), walk.info.n_layers - 1
    heads = [tuple(map(int, name.split("."))) for name in best["head"]]
    close(best["exact, nats"], [with_head_off(*each, slice(None)) for each in heads], 1e-4)
    # Only a third layer could tell that the other rows were not computed again.
    estimate = sweep(walk, -1).divergence
    read = torch.cat(model(ids, output_attentions=True).attentions)[:, :, -1, :-1].sum(dim=(0, 1))
    near = [*read.topk(ROWS - 1).indices.tolist(), -1]
    close(estimate[last - 1 :, 1], [with_head_off(i, 1, near) for i in (last - 1, last)], 1e-5)
    close(best["estimate, nats"], np.sort(estimate, axis=None)[:-9:-1], 1e-4)
    close(screen.figure("An estimate").data[0].z, estimate.T / estimate.max(), 1e-6)
    exact = importance(walk)
    drawn = screen.click("Compute every head exactly").figure("How much each head").data[0].z
    close(drawn, exact.T / exact.max(), 1e-6)


def test_the_page_shows_before_after_and_a_control(screens, tiny, open_run):
    screen = screens("experiments", model=tiny, layer=1, part="ffn").click("Switch it off")
    assert screen.params["scale"] == "1.ffn*0.0"
    for name, edits in (("Before", Edits()), ("After", Edits(scaled=((1, "ffn", 0),)))):
        close(
            screen.figure(name).data[0].x,
            open_run(tiny, edits=edits).trace.logits().softmax(-1).topk(5).values,
            1e-6,
        )
    assert not np.allclose(
        screen.figure("Random control").data[0].x, screen.figure("After").data[0].x
    )
    assert "FFN 1 off" in screen.follow({}, "logits").all("notices")[0].text
    assert "scale" not in screen.click("Restore it").params


def test_worked_examples_still_add_up_in_an_edited_model(screens, tiny):
    edits = {"patch": "resid_pre:2.0.4:9.8.7.6.5", "scale": "1.layer*0.5,1.3*2,0.ffn*3"}
    screen = screens("residual", model=tiny, layer=1, view="sum", open="numbers", **edits)
    close(sum(screen.sum("Dimension")[:3]), screen.sum("Recorded")[0], 2e-3)
    logit = screen.follow({"view": "credit"}).sum("Recorded")[0]
    close(sum(screen.table("credit")["logit"]), logit, 2e-3)


def test_the_page_follows_the_focused_token(screens, tiny, open_run, reference):
    ids, theirs = open_run(tiny, BARKING).ids, reference(tiny)
    screen = screens("experiments", model=tiny, prompt=BARKING, token=3, repetition_penalty=9)
    wanted = logits_under(theirs, ids[:4]).softmax(-1).topk(5).values
    close(screen.figure("Before").data[0].x, wanted, 1e-6)
    assert screen.finding.startswith("After ·we,")
    continued = theirs.generate(torch.tensor([ids[:4]]), max_new_tokens=8, do_sample=False)
    walk = open_run(tiny, BARKING, sampling=Sampling(repetition_penalty=9))
    assert [t.id for t in outcome(walk, 3).continuation] == continued[0, 4:].tolist()
    close(importance(walk, 3), importance(open_run(tiny, "The dog that we")), 1e-6)


def test_switching_off_the_induction_heads_keeps_earlier_edits(screens, tiny, open_run):
    heads = find_heads(open_run(tiny)).best_induction_heads(5)
    spare = next(x for x in np.ndindex(3, 6) if x not in heads)
    scale = "0.ffn*0.5,{}.{}*2".format(*heads[0])
    earlier = {"scale": scale, "zero_heads": "{}.{}".format(*spare), "no_positions": 1}
    screen = screens("experiments", model=tiny, view="induction", **earlier)
    edits = read_link(screen.click("Switch them off in my run").params, SMOL).run.edits
    assert edits == Edits((spare, *heads), scaled=((0, "ffn", 0.5),), no_positions=True)


@pytest.mark.parametrize("view", ["edit", "induction"])
def test_another_control_leaves_the_seed_alone(screens, tiny, view):
    first = screens("experiments", model=tiny, view=view, seed=7)
    second = first.click("Another control")
    assert second.params == first.params | {"control": "2"}
    assert "Random control 2" in second.reply.screen.text
    assert second.click("Back to control 1").params == first.params


def test_gpt2s_induction_heads_with_their_control_in_one_view(screens, open_run, reference):
    screen, theirs = screens("experiments", model=GPT2), reference(GPT2)
    published = {"5.1", "5.5", "6.9", "7.2", "7.10"}
    assert set(screen.figure("strongest induction").layout.yaxis.ticktext) == published
    ids = torch.tensor([repeated_ids(open_run(GPT2), 16, seed=1)])

    def cross_entropy(heads):
        with contextlib.ExitStack() as stack:
            for layer, head in (map(int, name.split(".")) for name in heads):
                kept = torch.ones(12, 64).index_fill(0, torch.tensor(head), 0).flatten()
                module = theirs.transformer.h[layer].attn.c_proj
                stack.enter_context(module.register_forward_pre_hook(lambda _, x, k=kept: x[0] * k))
            logits = theirs(ids).logits[0, 17:-1]
        return torch.nn.functional.cross_entropy(logits, ids[0, 18:]) / np.log(2)

    control = next(n.text for n in screen.nodes if n.tag == "dt" and "control" in n.text)
    cuts = ([], re.findall(r"\d+\.\d+", control), published)
    shown = [screen.sum(x)[0] for x in ("Cross-entropy", "Random control", "Induction heads")]
    close(shown, [cross_entropy(heads) for heads in cuts], 0.011)
    assert shown[2] > shown[1] + 2
    assert all(f"{x:.2f}" in screen.finding for x in shown)
    card = screen.follow({"card": 2}).all("guide-card")[0].text
    assert (f"{shown[0]:.2f} bits" in card, f"it is {shown[2]:.2f}" in card) == (True, True)
