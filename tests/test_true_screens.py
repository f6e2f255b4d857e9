"""A sentence describes what is on screen, an example says so, and a result is in sight."""

import json
import re

import pytest

from inference import Edits, Sampling
from inference.analyses.generation import next_draws, sampled_by_other_model
from pages import MENU, PAGES
from tests.support import BARKING, CHAT, SMOL, mostly_large, numbers
from tests.test_guides import check_card
from ui.host.site import Site
from ui.state.launch import Launch
from viz.markup import Go, go
from viz.numbers import percent

pytestmark = pytest.mark.slow


def text_of(screen, kind):
    return screen.all(kind)[0].text


def action_of(node):
    return Go(**json.loads(node.attributes["data-go"]))


def after_task(screen):
    return screen.go(action_of(screen.all("task")[0]))


def test_speculation_says_why_an_example_stands_in(screens):
    screen = screens("speculation", prompt="Every word here differs:", passes=2)
    assert "makes no guess on your text" in text_of(screen, "picture")
    assert screen.finding.startswith("On the example, ")
    assert screen.click("Show my text").finding.startswith("2 passes of the model made 2 tokens")


def test_a_drafter_that_guesses_well_is_not_said_to_lose(screens, tiny):
    screen = screens("speculation", model=tiny, draft=tiny, card=4)
    assert "misleads" not in text_of(screen, "tries")
    assert "still saves passes" in text_of(after_task(screen), "then")


@pytest.mark.parametrize(("path", "view"), [("", "layers"), ("residual", "answer")])
def test_a_click_on_a_token_shows_that_text_and_not_the_example(screens, path, view):
    example = screens(path, view=view, example=1 if path else None)
    assert "·Paris" in example.finding
    own = example.click("·cat")
    assert ("·Paris" in own.finding, own.all("example")) == (False, [])


def test_no_token_can_be_added_while_the_raffle_shows_made_up_words(screens, tiny):
    raffle = screens("sampler", model=tiny).click("Use a four-word example")
    assert raffle.all("primary")[0].attributes["disabled"]
    assert "disabled" not in raffle.click("Back to the model's tokens").all("primary")[0].attributes


@pytest.mark.parametrize(
    "settings",
    [Sampling(), Sampling(temperature=0), Sampling(temperature=2, top_k=9, repetition_penalty=2)],
    ids=["plain", "greedy", "top-k"],
)
def test_only_the_tokens_of_another_model_are_called_so(open_run, settings):
    walk = open_run(sampling=settings)
    walk = walk.but(draws=next_draws(walk, 4))
    edited = walk.but(edits=Edits().with_factor(0, "layer", 0))
    walk = walk.but(draws=walk.run.draws + next_draws(edited, 2), sampling=Sampling(seed=5))
    assert sampled_by_other_model(walk, range(6)) == [4, 5]


def test_after_restore_a_token_is_said_to_come_from_the_edited_model(screens):
    edited = screens("generate", scale="0.layer*0", until=1)
    assert "The random number was" in text_of(edited, "loop")
    restored = edited.click("Restore it")
    assert "sampled before the model was changed" in text_of(restored, "loop")
    assert "Before the model was changed, it sampled" in restored.go(go("", token=4)).finding


def test_cache_rounding_compares_a_text_whatever_the_stop_rules(screens, tiny):
    plain = screens("cache", model=tiny, view="round", bits=8)
    assert plain.follow({"window": "5", "stop": "e"}).finding == plain.finding


def test_the_pool_on_the_slider_is_the_pool_in_the_picture(screens, tiny):
    screen = screens("serving", model=tiny, pool=72, block=32)
    (slider,) = (n.attributes for n in screen.nodes if n.attributes.get("name") == "pool")
    assert slider["value"] == 32 * len(screen.all("cache-block")) == 96
    assert slider["min"] % 32 == slider["step"] % 32 == 0


def test_a_card_draws_its_conclusion_from_the_run(screens, tiny):
    last, middle = (after_task(screens("residual", view="sum", card=3, layer=x)) for x in (29, 14))
    assert "depends on what this layer adds" in text_of(last, "then")
    assert "a similar prediction" in text_of(middle, "then")
    moved = after_task(screens("rope", model=tiny, card=3, token=0))
    assert "the token's own, so it moved too" in text_of(moved, "then")
    assert "still leads" in text_of(after_task(screens("experiments", view="edit", card=4)), "then")


def test_credit_opens_on_the_logit_less_the_mean(screens, expected, open_run):
    logits = expected(SMOL, open_run().ids).logits[0, -1].numpy()
    screen = screens("residual", view="credit")
    assert screen.sum("Sum")[0] == pytest.approx(logits.max() - logits.mean(), abs=5e-3)
    plain = screen.click("Subtract the mean logit")
    assert plain.sum("Sum")[0] == pytest.approx(logits.max(), abs=5e-3)


@pytest.mark.parametrize("is_quick", [True, False])
def test_a_quick_site_does_not_offer_the_course(screens, tiny, is_quick):
    launch = Launch((tiny,), recorded="2026-01-01", openings_only=is_quick)
    site = Site(MENU, screens.site.engine, launch)
    header = site.respond(site.pages["ffn"], {}, "tester").screen.children[0].text
    assert ("take the course" in header) != is_quick


def test_switching_a_head_off_shows_what_it_changes(screens, expected, open_run):
    best = expected(SMOL, open_run(SMOL, BARKING).ids).logits[0, -1].softmax(-1).max().item()
    off = screens("attention", prompt=BARKING).click("Switch this head off")
    before, after = re.findall(r"[\d.]+%", off.finding)
    assert before == percent(best) != after
    assert off.all("head-off")


def test_the_row_table_tells_repeated_tokens_apart(screens, tiny):
    screen = screens("attention", model=tiny, prompt=" the" * 6, view="row")
    assert [numbers(x.text) for x in screen.all("position")] == [[at] for at in range(6)]


def test_an_answer_and_a_transcript_are_shown_whole(screens, tiny):
    answered = screens("generate", model=tiny, ids=".".join(["4015"] * 40))
    assert text_of(answered, "output").count(" hyp") == 40
    assert "…" not in text_of(answered, "output") + text_of(
        screens("beyond", view="speech"), "exchange"
    )
    assert re.match("Question: .+\\?Answer: .+circle", text_of(screens("multimodal"), "exchange"))


def test_the_chat_leads_to_the_schema(screens, tiny):
    screen = screens("chat", model=tiny, messages=CHAT).click("Force valid JSON")
    assert "Generate with the example" in screen.reply.screen.text
    assert json.loads(screen.params["messages"]) == json.loads(CHAT)


@pytest.mark.parametrize(
    ("path", "view", "title"),
    [
        ("", "layers", "Why are there so many layers?"),
        ("embeddings", "contexts", "An embedding has no context"),
        ("residual", "norm", "Norms keep the size steady"),
        ("beyond", "speech", "The input need not be text"),
    ],
)
def test_a_direct_link_gets_the_card_for_its_view(screens, tiny, path, view, title):
    assert title in text_of(screens(path, model=tiny, view=view), "guide-card")


@pytest.mark.parametrize("path", mostly_large(PAGES, "", "serving", "multimodal"))
def test_every_view_has_a_card_about_something_on_screen(screens, short_measurements, tiny, path):
    for view in PAGES[path].view_links:
        check_card(screens(path, model=tiny, **view))


def test_next_skips_a_card_that_has_nothing_to_describe(screens):
    screen = screens("speculation", prompt="Every word here differs:", passes=2, text="own", card=1)
    check_card(after := screen.click("Next ›"))
    assert after.params["view"] == "same"
