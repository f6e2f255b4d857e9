"""The ffn page: its numbers against transformers' model, and what its controls do."""

import html
import math

import numpy as np
import pytest
import torch

from inference.analyses.ffn import supporter, without
from tests.support import BARKING, GPT2, TOKEN, close


def test_ffn(page, inside, reference, model):
    screen, active = page("ffn", open="numbers"), inside["ffn in"]
    strongest = active[TOKEN].abs().topk(7).indices
    close(screen.figure("strongest").data[0].x, active[TOKEN, strongest], 1e-3)
    close(screen.sum("Recorded by"), active[TOKEN, strongest[0]], 1e-3)
    firing = active[:, strongest[0]].abs()
    shares = [float(n.attributes["style"].partition(":")[2]) for n in screen.all("shaded")]
    close(shares, firing / firing.max(), 2e-3)
    x, bent = screen.sum("Activation")
    tanh_gelu = x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    close(tanh_gelu if model == GPT2 else x / (1 + math.exp(-x)), bent, 5e-4)
    close(bent if model == GPT2 else screen.sum("Gate")[-1], active[TOKEN, strongest[0]], 0.01)
    _, normed, row, *_ = screen.table("neuron").values()
    close(np.dot(normed, row) + (screen.sum("Add the bias")[1] if model == GPT2 else 0), x, 1e-3)
    dots = screen.figure("activation curve").data[1]
    theirs = reference(model).transformer.h[0].mlp.act if model == GPT2 else torch.nn.SiLU()
    close(dots.y, theirs(torch.tensor(dots.x)), 1e-5)


@pytest.mark.slow
def test_the_model_without_activations_and_without_ffns(open_run, reference, model, ids, page):
    theirs = reference(model)
    ffns = [x.mlp for x in (theirs.transformer.h if model == GPT2 else theirs.model.layers)]

    def probabilities(replacement):
        hooks = [ffn.register_forward_hook(replacement) for ffn in ffns]
        logits = theirs(torch.tensor([ids])).logits[0, TOKEN]
        for hook in hooks:
            hook.remove()
        return logits.softmax(-1)

    def collapsed(ffn, taken, _):
        up, down = (ffn.c_fc, ffn.c_proj) if model == GPT2 else (ffn.gate_proj, ffn.down_proj)
        return down(up(taken[0]))

    found = without(open_run(model, BARKING), TOKEN)
    for best, replacement in ((found.linear, collapsed), (found.absent, lambda *x: x[2] * 0)):
        wanted = probabilities(replacement)
        close([c.probability for c in best], wanted[[c.token.id for c in best]], 2e-3)
        assert best[0].token.id == wanted.argmax()
        assert found.whole[0].token in [c.token for c in best]
    screen = page("ffn", view="without", card=4)
    bars = screen.figure("Without the FFNs").data[0]
    (share,) = [
        x
        for x, (i,) in zip(bars.text, bars.customdata, strict=True)
        if i == found.whole[0].token.id
    ]
    assert html.unescape(share) in screen.finding
    assert f"gets {html.unescape(share)} instead" in screen.all("guide-card")[0].text


def test_the_neuron_behind_the_next_token_is_found_among_all(screens, tiny, open_run, reference):
    walk, theirs, active = open_run(tiny), reference(tiny), []
    downs = [layer.mlp.down_proj for layer in theirs.model.layers]
    hooks = [x.register_forward_pre_hook(lambda _, x: active.append(x[0][0, -1])) for x in downs]
    token = theirs(torch.tensor([walk.ids])).logits[0, -1].argmax()
    for hook in hooks:
        hook.remove()
    row = (theirs.lm_head.weight[token] - theirs.lm_head.weight.mean(0)) * theirs.model.norm.weight
    pushes = torch.stack([x * (row @ down.weight) for x, down in zip(active, downs, strict=True)])
    found = supporter(walk, -1)
    assert (found.layer, found.index) == divmod(int(pushes.argmax()), pushes.shape[1])
    params = screens("ffn", model=tiny).click("Find the neuron behind the next token").params
    assert (params["layer"], params["neuron"]) == (str(found.layer), str(found.index))
