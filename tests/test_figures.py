"""The numbers in the pages' figures and worked examples, against transformers' model."""

import math

import numpy as np
import pytest
import torch

from inference.analyses.embeddings import token_map
from inference.analyses.heads import find_heads, whole_map
from inference.analyses.logits import guesses
from inference.analyses.residual import credit, lens
from tests.support import BARKING, GPT2, SMOL, bar_heights, close

LAYER, HEAD, TOKEN = 7, 5, 6


@pytest.fixture
def page(screens, model):
    focus = {"model": model, "prompt": BARKING, "layer": LAYER, "head": HEAD, "token": TOKEN}
    return lambda path, **more: screens(path, **(focus | more))


@pytest.fixture
def ids(open_run, model):
    return open_run(model, BARKING).ids


@pytest.fixture
def wanted(expected, model, ids):
    return expected(model, ids)


@pytest.fixture
def inside(reference, model, ids):
    """What transformers' own modules took and gave in one layer: [token, width]."""
    theirs, seen = reference(model), {}
    if model == GPT2:
        layer = theirs.transformer.h[LAYER]
        modules = {"norm": layer.ln_1, "attn": layer.attn.c_proj, "ffn": layer.mlp.c_proj}
        modules["qkv"] = layer.attn.c_attn
    else:
        layer = theirs.model.layers[LAYER]
        attention = layer.self_attn
        modules = {
            "norm": layer.input_layernorm,
            "attn": attention.o_proj,
            "ffn": layer.mlp.down_proj,
        }
        modules |= {"q": attention.q_proj, "k": attention.k_proj, "v": attention.v_proj}
    hooks = [
        module.register_forward_hook(
            lambda _, taken, given, name=name: seen.update(
                {f"{name} in": taken[0][0], name: given[0]}
            )
        )
        for name, module in modules.items()
    ]
    seen["cache"] = theirs(torch.tensor([ids])).past_key_values.layers[LAYER]
    for hook in hooks:
        hook.remove()
    if model == GPT2:
        seen["q"], seen["k"], seen["v"] = seen["qkv"].chunk(3, dim=-1)
    seen["kv head"] = HEAD if model == GPT2 else 1  # SmolLM2's query head 5 reads KV head 1
    return seen


def assert_strip(node, values):
    close(bar_heights(node), values / values.abs().max(), 0.006)


def test_overview(page, wanted, inside):
    screen, kv = page(""), inside["kv head"]
    row = screen.all("row")[TOKEN]
    strips = [n for n in row.descendants() if n.tag == "svg"]
    vectors = [
        wanted.hidden_states[0][0, TOKEN],
        inside["q"][TOKEN, HEAD * 64 :],
        inside["k"][TOKEN, kv * 64 :],
        inside["v"][TOKEN, kv * 64 :],
        inside["ffn in"][TOKEN],
        wanted.hidden_states[LAYER + 1][0, TOKEN],
    ]
    for strip, vector in zip(strips, vectors, strict=True):
        assert_strip(strip, vector[:16])
    cells = [
        float(n.attributes["fill-opacity"])
        for n in row.descendants()
        if "fill-opacity" in n.attributes
    ]
    close(cells, wanted.attentions[LAYER][0, HEAD, TOKEN, : TOKEN + 1], 1e-3)
    close(
        screen.figure("ten likeliest").data[0].x,
        wanted.logits[0, TOKEN].softmax(-1).topk(10).values,
        1e-4,
    )


def test_tokens(page, ids):
    screen = page("tokens", open="numbers")
    assert screen.table("tokens")["id"] == ids
    assert list(screen.figure("four units").data[0].x) == [37, 37, len(ids), 8]


@pytest.mark.slow
def test_embeddings(page, reference, model, ids, expected, open_run):
    screen, table = (
        page("embeddings", open="contexts"),
        reference(model).get_input_embeddings().weight,
    )
    token = ids[TOKEN]
    close(screen.figure("Rows of the").data[0].z, table[token - 4 : token + 5, :20], 1e-6)
    cosines = torch.cosine_similarity(table, table[token][None]).topk(10).values[1:]
    close(screen.figure("most similar").data[0].x, cosines, 1e-4)
    sentences = ("We fished from the muddy river bank", "She paid the cheque into her bank")
    a, b = (
        torch.cat(expected(model, open_run(model, s).ids).hidden_states)[:-1, -1] for s in sentences
    )
    close(screen.figure("layer by layer").data[0].y[:-1], torch.cosine_similarity(a, b), 1e-4)


def test_the_map_keeps_the_variance_it_claims(open_run, reference, model):

    found = token_map(open_run(model, BARKING), range(8))
    rows = reference(model).get_input_embeddings().weight[[t.id for t in found.tokens]].double()
    spectrum = torch.linalg.eigvalsh(rows.T.cov()).flip(0)
    close(found.variance_kept, spectrum[:2] / spectrum.sum(), 1e-6)
    close(
        found.points.var(axis=0) / rows.var(0, correction=0).sum().item(), found.variance_kept, 1e-6
    )


def test_rope(page, wanted, inside, reference, model):
    screen = page("rope", open="numbers")
    weights = wanted.attentions[LAYER][0, HEAD, TOKEN, : TOKEN + 1]
    if model == GPT2:
        assert "no RoPE" in screen.all("lede")[0].text
        close(
            screen.figure("position table").data[0].z,
            reference(model).transformer.wpe.weight[:, :48].T,
            0,
        )
        before, after = (torch.tensor(trace.y) for trace in screen.figure("shifting").data)
        close(before.softmax(-1), weights, 1e-4)
        ids = torch.tensor(
            [screen.screens("tokens", **screen.params | {"open": "numbers"}).table("tokens")["id"]]
        )
        moved = reference(model)(
            ids, position_ids=torch.arange(100, 108)[None], output_attentions=True
        )
        close(after.softmax(-1), moved.attentions[LAYER][0, HEAD, TOKEN, : TOKEN + 1], 1e-4)
        return
    close(torch.tensor(screen.live["recorded"]).softmax(-1), weights, 1e-4)
    table, query = screen.table("rope"), inside["q"][TOKEN, HEAD * 64 :][:64]
    assert (table["dimension"][0], table["paired with"][0]) == (0, 32)
    close(table["query x"] + table["query y"], query, 1e-3)
    close(
        table["key turned x"] + table["key turned y"], inside["cache"].keys[0, 1, TOKEN - 1], 1e-3
    )
    close(sum(table["q · k"]) / 8, screen.live["recorded"][TOKEN - 1], 1e-3)


def test_attention_heatmap_and_atlas(page, wanted):
    screen = page("attention", open="text")
    weights = wanted.attentions[LAYER][0, HEAD]
    figure = screen.figure("each query to each key")
    close(np.nan_to_num(figure.data[0].z), weights, 1e-4)
    assert np.isnan(figure.data[0].z[0][1])
    assert (figure.layout.yaxis.title.text, figure.layout.xaxis.title.text) == ("query", "key")
    assert figure.layout.yaxis.ticktext[1] == "·dog"
    close(screen.figure("whole text").data[0].z, weights, 1e-4)
    tiles = screen.figure("Every head").data[0].z
    for layer, attention in enumerate(wanted.attentions):
        for head, grid in enumerate(attention[0]):
            close((tiles[layer * 9 :, head * 9 :][:8, :8] - 1.0) / 254, grid, 0.003)


@pytest.mark.parametrize("focus", [{}, {"layer": 4, "head": 8}, {"layer": 0, "head": 1}])
def test_an_attention_cell_works_out_on_a_calculator(page, wanted, focus):
    screen = page("attention", open="numbers", **focus)
    weights = wanted.attentions[focus.get("layer", LAYER)][0, focus.get("head", HEAD), TOKEN]
    cell, row = screen.table("attention-cell"), screen.table("attention-row")
    _, query, key, *_ = cell.values()
    total, divisor, score = screen.sum("Divide by")
    close([np.dot(query, key), screen.sum("Add the 64")[0]], total, 1e-3)
    close(total / divisor, score, 2e-4)
    power, powers, share = screen.sum("Its share")
    close([power / powers, share], weights.max(), 6e-4)
    close(np.exp(row["score"]) / np.exp(row["score"]).sum(), weights[: TOKEN + 1], 1e-4)
    assert powers == pytest.approx(sum(row["power"]), rel=1e-4)


def test_the_steps_of_attention(page, wanted, inside):
    z = {
        s: np.array(page("attention", step=s).figure("each query").data[0].z)
        for s in ("dot", "scale", "mask")
    }
    close(z["dot"] / 8, z["scale"], 1e-4)
    close(
        torch.tensor(np.nan_to_num(z["mask"], nan=-np.inf)).softmax(-1),
        wanted.attentions[LAYER][0, HEAD],
        1e-4,
    )
    screen = page("attention", step="values")
    *terms, _ = [line.children[1].text for line in screen.all("sums")[0].children]
    output = inside["attn in"][TOKEN, HEAD * 64 :][:64]
    parts = [float(term.rpartition(" ")[2].replace("−", "-")) for term in terms]
    close([sum(parts), *screen.sum("Output")], output[output.abs().argmax()], 3e-3)


def test_hiding_the_sink_says_so_and_rescales(page, wanted):
    screen, weights = page("attention", hide_sink=1), wanted.attentions[LAYER][0, HEAD, 1:, 1:]
    z = np.array(screen.figure("each query").data[0].z)
    close(np.nan_to_num(z[1:, 1:]), weights / weights.sum(-1, keepdim=True), 1e-3)
    assert "hidden" in screen.finding


@pytest.mark.parametrize("which", ["q", "k", "v"])
def test_an_element_opens_into_its_dot_product(page, inside, which):
    screen = page("attention", open="origins", vector=which, element=9)
    _, normed, row, *_ = screen.table("projection").values()
    close(normed, inside["norm"][TOKEN], 1e-3)
    bias = screen.sum("Add the bias")[0] if "Add the bias" in screen.reply.screen.text else 0
    recorded = inside[which][TOKEN, (HEAD if which == "q" else inside["kv head"]) * 64 + 9]
    close([np.dot(normed, row) + bias, *screen.sum("Recorded")], recorded, 1e-3)


def test_heads_add_up_to_the_attention_output(page, inside):
    screen, added = page("attention", open="together"), inside["attn"][TOKEN]
    assert f"reads KV head {inside['kv head']}." in screen.reply.screen.text
    bias = screen.sum("Add the bias")[0] if "Add the bias" in screen.reply.screen.text else 0
    total = screen.figure("Each head's part").data[0].x.sum() + bias
    close([total, *screen.sum("Recorded")], added[added.abs().argmax()], 2e-3)


@pytest.mark.slow
def test_the_head_finder_finds_the_published_heads(open_run):
    def best(scores, count):
        return {divmod(int(i), scores.shape[1]) for i in np.argsort(-scores.ravel())[:count]}

    gpt2, smol = find_heads(open_run(GPT2)), find_heads(open_run(SMOL))
    assert best(gpt2.induction, 5) == {(5, 1), (5, 5), (6, 9), (7, 2), (7, 10)}
    assert best(gpt2.previous, 1) == {(4, 11)}
    assert (best(smol.induction, 1), best(smol.previous, 1)) == ({(18, 6)}, {(16, 0)})


def test_the_first_view_is_not_a_sink(screens, model):
    z = screens("attention", model=model).figure("each query").data[0].z
    assert z[-1][0] < 0.3


def test_ffn(page, inside, reference, model):
    screen, active = page("ffn", open="numbers"), inside["ffn in"]
    strongest = active[TOKEN].abs().topk(7).indices
    close(screen.figure("strongest").data[0].x, active[TOKEN, strongest], 1e-3)
    close(screen.sum("Recorded activity"), active[TOKEN, strongest[0]], 1e-3)
    firing = active[:, strongest[0]].abs()
    shares = [float(n.attributes["style"].partition(":")[2]) for n in screen.all("shaded")]
    close(shares, firing / firing.max(), 2e-3)
    x, *rest = screen.sum("Here")
    tanh_gelu = x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    close(tanh_gelu if model == GPT2 else x / (1 + math.exp(-x)) * rest[0], rest[-1], 0.01)
    _, normed, row, *_ = screen.table("neuron").values()
    close(np.dot(normed, row) + (screen.sum("Add the bias")[0] if model == GPT2 else 0), x, 1e-3)
    dots = screen.figure("activation curve").data[1]
    theirs = reference(model).transformer.h[0].mlp.act if model == GPT2 else torch.nn.SiLU()
    close(dots.y, theirs(torch.tensor(dots.x)), 1e-5)


def test_the_residual_stream_adds_up(page, wanted, inside, model):
    screen = page("residual", open="norm.numbers", dimension=3)
    table = screen.table("stream")
    close(table["attention"], inside["attn"][TOKEN], 1e-3)
    close(table["FFN"], inside["ffn"][TOKEN], 1e-3)
    close(
        np.add(table["in"], table["attention"]) + table["FFN"],
        wanted.hidden_states[LAYER + 1][0, TOKEN],
        2e-3,
    )
    close(sum(screen.sum("Dimension")), screen.sum("Recorded")[0], 2e-3)
    lengths = torch.cat(wanted.hidden_states)[1:-1, TOKEN].norm(dim=-1)
    close(screen.figure("Lengths").data[0].y[:-1], lengths, 0.01)
    value, size, gain, *bias = screen.sum("Dimension 3: value")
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
    logit, best, power = screen.sum("Take off")
    _, total, share = screen.sum("Its share")
    assert [math.exp(logit - best) / total, power / total, share] == pytest.approx(
        [chances[TOKEN, mat].item()] * 3, rel=0.01
    )
    close(screen.figure("surprising").data[0].y, -chances[range(7), list(ids[1:])].log2(), 1e-3)


def test_sampler(page, wanted):
    screen = page("sampler", temperature=0.7, top_k=5, open="numbers.many")
    best = wanted.logits[0, TOKEN].topk(5).values
    close(
        [row["chance"] for row in screen.live["rows"]],
        wanted.logits[0, TOKEN].softmax(-1).topk(8).values,
        1e-4,
    )
    close(screen.table("sampler")["after top-k"][:6], [*(best / 0.7).softmax(-1), 0], 1e-4)
    expectation, drawn = (trace.y for trace in screen.figure("1,000").data)
    close(expectation[:5], 1000 * (best / 0.7).softmax(-1), 0.1)
    assert drawn[:5].sum() == 1000


def test_generate(page, expected, model, ids):
    screen = page("generate", until=3, top_k=4, token=None, open="numbers")
    drawn = screen.table("draws")["id"]
    chances = expected(model, ids + drawn).logits[0].softmax(-1)[len(ids) - 1 :]
    close(screen.table("draws")["model's chance"], chances[range(3), list(drawn)], 1e-4)
    close(screen.figure("alternatives").data[0].x, chances[2].topk(7).values, 1e-4)
    assert [n.children[1].text for n in screen.all("pass")[1:]] == [
        "prefill",
        "decode 1",
        "decode 2",
    ]


def test_cache(page, wanted, inside, model):
    screen, kv = page("cache"), inside["kv head"]
    for at, entry in enumerate(screen.all("entry")):
        assert_strip(entry.children[1], inside["cache"].keys[0, kv, at])
        assert_strip(entry.children[2], inside["cache"].values[0, kv, at])
    read = [float(n.text.rstrip("%")) / 100 for n in screen.all("read")]
    close(read, wanted.attentions[LAYER][0, HEAD, TOKEN, : TOKEN + 1], 0.006)
    per_token = 73_728 if model == GPT2 else 46_080
    assert list(screen.figure("Bytes in the cache").data[0].y) == [
        per_token * n for n in range(1, 9)
    ]


def test_a_long_texts_map_keeps_the_largest_weight_of_each_block(open_run, expected):
    walk = open_run(SMOL, " ".join([BARKING] * 37))
    weights = expected(SMOL, walk.ids).attentions[LAYER][0, HEAD]
    found = whole_map(walk, LAYER, HEAD, hide_sink=False)
    assert found.block > 1
    pooled = torch.nn.functional.max_pool2d(weights[None], found.block, ceil_mode=True)[0]
    close(found.weights, pooled, 1e-4)


def test_every_positions_guess_and_surprise(open_run, expected):
    walk = open_run(SMOL, " ".join([BARKING] * 6))
    chances = expected(SMOL, walk.ids).logits[0].softmax(dim=1)
    *found, last = guesses(walk, range(3, len(walk.ids)))
    assert last.actual is None
    for guess, row, following in zip(found, chances[3:-1], walk.ids[4:], strict=True):
        assert (guess.best.token.id, guess.best.rank) == (row.argmax(), 1)
        assert guess.actual.rank == 1 + (row > row[following]).sum()
        close(guess.actual.probability, row[following], 1e-4)
