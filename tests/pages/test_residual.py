"""The residual page: its numbers against transformers' model, and what its controls do."""

import math

import numpy as np
import pytest
import torch

from inference import Edits
from inference.analyses.residual import build_up, credit, lens, norm_sizes
from tests.support import BARKING, GPT2, LAYER, TOKEN, close


def test_the_residual_stream_adds_up(page, wanted, inside, model):
    screen = page("residual", view="sum", open="norm.numbers", dimension=3)
    table = screen.table("stream")
    close(table["attention"], inside["attn"][TOKEN], 1e-3)
    close(table["FFN"], inside["ffn"][TOKEN], 1e-3)
    close(
        np.add(table["in"], table["attention"]) + table["FFN"],
        wanted.hidden_states[LAYER + 1][0, TOKEN],
        2e-3,
    )
    *terms, result = screen.sum("Dimension")
    close([sum(terms), result], screen.sum("Recorded")[0], 2e-3)
    lengths = torch.cat(wanted.hidden_states)[1:-1, TOKEN].norm(dim=-1)
    close(screen.figure("Lengths").data[0].y[:-1], lengths, 0.01)
    value, size, gain, *bias, _ = screen.sum("Normed")
    close(value / size * gain + sum(bias), inside["norm"][TOKEN, 3], 1e-3)
    close(math.sqrt(screen.sum("Mean of")[0] + 1e-5), size, 1e-4)
    assert ("LayerNorm" if model == GPT2 else "RMSNorm") in screen.reply.screen.text


def test_the_lens_ends_in_the_logits_and_norms_each_layer_by_itself(
    open_run, reference, model, wanted, page
):
    found, theirs = lens(open_run(model, BARKING), TOKEN), reference(model)
    close([c.logit for c in found.best[-1]], wanted.logits[0].amax(-1), 1e-3)
    norm = theirs.transformer.ln_f if model == GPT2 else theirs.model.norm
    early = theirs.lm_head(norm(wanted.hidden_states[LAYER + 1][0]))
    close([c.logit for c in found.best[LAYER]], early.amax(-1), 1e-3)
    z = np.array(page("residual", view="lens").figure("likeliest").data[0].z)
    close(z[:, -1], wanted.logits[0].softmax(-1).amax(-1), 1e-4)


@pytest.mark.parametrize("centred", [False, True])
def test_credit_adds_up_to_the_logit(open_run, model, wanted, centred):
    for position in (0, TOKEN):
        found = credit(open_run(model, BARKING), position, 1234, centred)
        total = found.embedding + found.heads.sum() + found.ffns.sum() + found.biases
        logits = wanted.logits[0, position]
        close([total, found.total], logits[1234] - centred * logits.mean(), 2e-3)


@pytest.mark.slow
def test_it_opens_on_a_prediction_that_forms_late(screens, model, open_run, reference, expected):
    screen, theirs = screens("residual", model=model), reference(model)
    assert screen.params["prompt"] == "The cat sat on the"
    adopted = screen.click("Use it")
    assert adopted.finding == screen.finding
    wanted = expected(model, open_run(model, adopted.params["prompt"]).ids)
    norm = theirs.transformer.ln_f if model == GPT2 else theirs.model.norm
    early = theirs.lm_head(norm(torch.cat(wanted.hidden_states[1:-1])[:, -1]))
    logits = torch.cat([early, wanted.logits[0, -1:]])
    ranks = 1 + (logits > logits[:, logits[-1].argmax(), None]).sum(dim=1)
    drawn = screen.figure("The rank").data[0].y
    close(drawn, ranks, 2)
    leads_from = int((ranks > 1).nonzero().max()) + 1
    assert (ranks[0] > 1000, leads_from > 0.75 * len(ranks)) == (True, True)
    assert screen.finding.startswith("·Paris has rank")
    assert f"from layer {leads_from} on" in screen.finding
    card = screen.all("guide-card")[0].text
    assert f"rank {drawn[0]:,.0f}. It stays first only from layer {leads_from} on" in card
    assert "·Paris" not in screen.click("Show my prompt").finding


def test_the_final_prediction_ends_in_first_place_under_edits(open_run, tiny):
    walk = open_run(tiny, edits=Edits(scaled=((2, "layer", 0.0),)))
    found = build_up(walk, 2)
    assert found.answer[-1].token.id == walk.trace.logits(2).argmax()
    assert found.leads_from <= 1  # the last layer adds nothing


@pytest.mark.parametrize("kind", ["llama", "olmo2"])
def test_the_norm_is_the_one_that_the_model_has(screens, family, open_run, reference, kind):
    walk, layer, seen = open_run(family(kind)), reference(family(kind)).model.layers[1], []
    module = layer.input_layernorm if kind == "llama" else layer.post_attention_layernorm
    with module.register_forward_hook(lambda _, x, y: seen.extend([x[0][0, -1], y[0, -1]])):
        reference(family(kind))(torch.tensor([walk.ids]))
    before, after = (x.square().mean().sqrt() for x in seen)
    close(norm_sizes(walk, -1)[:, 1], [before, 1, after], 1e-3)
    screen = screens("residual", model=family(kind), layer=1, view="norm", dimension=5)
    close([screen.sum("Normed")[-1], *screen.sum("Recorded")], seen[1][5], 3e-4)
    assert screen.finding.endswith("always 1.")
