"""The overview page: its numbers against transformers' model, and what its controls do."""

import pytest

from pages import PAGES
from pages.overview.layers import EXAMPLE
from tests.driving import Tab
from tests.support import BARKING, GPT2, HEAD, LAYER, TOKEN, assert_strip, close, numbers

VIEWS = [{}, {"play": "decode"}, {"view": "layers"}, {"view": "journey"}]


def test_overview(page, wanted, inside):
    screen, kv = page("", open="shapes"), inside["kv head"]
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
        assert_strip(strip, vector[:12])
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


@pytest.mark.slow
def test_the_prediction_forms_on_an_example_and_the_run_stays(
    screens, model, reference, expected, open_run
):
    screen, theirs = screens("", model=model, view="layers", card=3), reference(model)
    result = expected(model, open_run(model, EXAMPLE).ids)
    norm = theirs.transformer.ln_f if model == GPT2 else theirs.model.norm
    logits = [theirs.lm_head(norm(x[0, -1])) for x in result.hidden_states[:-1]]
    logits.append(result.logits[0, -1])
    ranks = [1 + int((x > x[logits[-1].argmax()]).sum()) for x in logits]
    drawn = screen.figure("rank of the final answer").data[0].y
    close(drawn, ranks, 2)  # among thousands of tokens, some tie to within rounding
    half, settled = len(ranks) // 2, max(i for i, rank in enumerate(ranks) if rank > 1) + 1
    for text in (screen.finding, screen.all("words")[0].text):
        assert ("·Paris" in text, numbers(text)[:3]) == (True, [half, drawn[half], settled])
    assert screen.params["prompt"] == "The cat sat on the"
    assert "·Paris" not in screen.click("Show my text").finding
    assert screen.click("Use it").params["prompt"] == EXAMPLE


@pytest.mark.slow
def test_a_journey_has_every_shape_and_its_additions_reconcile(page, wanted, model):
    screen = page("", view="journey", dimension=5)
    d, q, kv, n, ffn = (768, 12, 12, 8, 3072) if model == GPT2 else (576, 9, 3, 8, 1536)
    shapes = [numbers(row.children[-1].text) for row in screen.all("journey")[0].children]
    attention = [[q, 64], [kv, 64], [kv, 64], [q, n], [q, 64], [d]]
    assert shapes == [[1], [d], [d], *attention, [ffn], [d], [d], [wanted.logits.shape[-1]]]
    *parts, total = (numbers(x.children[1].text)[0] for x in screen.all("sums")[0].children)
    close(sum(parts), total, 1e-9)
    for count, depth in ((1, 0), (2, LAYER), (4, LAYER + 1)):
        close(sum(parts[:count]), wanted.hidden_states[depth][0, TOKEN, 5], 3e-3)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["granitemoe", "gemma3_text", "qwen3_5_moe_text"])
def test_the_additions_reconcile_with_edits_too(screens, family, kind):
    edits = {"patch": "resid_pre:1.0.2:5.6.7", "scale": "2.layer*0.5", "token": 2, "layer": 2}
    screen = screens("", model=family(kind), view="journey", **edits)
    assert "your patch" in screen.finding
    assert numbers(screen.finding)[-1] < 1e-3


@pytest.mark.slow
def test_a_forced_token_is_not_called_a_draw(screens, tiny):
    forced = screens("", model=tiny, force=5).follow({"token": 4})
    assert "You chose" in forced.finding


@pytest.mark.slow
def test_a_click_on_a_step_opens_its_page(browser, server):
    app = Tab(browser, server.url, (1920, 1080)).open(prompt=BARKING)
    app.page.locator(".row .stage.query").nth(6).click()
    assert (app.settled().text("h1"), app.params["token"]) == (PAGES["qkv"].question, "6")
    app.page.locator(".qkv-row.key .clickable g").nth(2).click()
    assert "number 2 of the key of ·was" in app.settled().text(".finding")
    app.page.close()


@pytest.mark.slow
def test_play_runs_a_pass_and_then_only_the_new_row(app):
    app.open(temperature=0).page.get_by_role("button", name="Play one step").click()
    app.page.locator(".flow.prefill").wait_for()
    app.page.locator(".flow.decode").wait_for()
    assert (app.settled().chips[-1], "play" in app.params) == ("·window", False)
