"""Keyboards, screen readers, contrast and motion. test_every_view.py runs axe on each page."""

import numpy as np
import pytest

from tests.screen_checks import violations
from tests.support import SMOL, close, numbers
from viz.contrast import legible_on
from viz.theme import PALETTE

pytestmark = pytest.mark.slow


def test_a_charts_data_is_a_table_in_which_the_keyboard_can_choose(app, expected, open_run):
    app.open("logits")
    chart = app.chart("Their probabilities")
    chances = expected(SMOL, open_run().ids).logits[0, -1].softmax(-1).topk(2)
    said = chart.get_attribute("aria-description")
    assert "at ·window" in said
    close(numbers(said)[0], chances.values[0], 1e-4)
    chart.get_by_role("button", name="Table").focus()
    app.press("Enter")
    assert violations(app) == []
    cells = app.page.locator("dialog tbody tr").nth(1).locator("td").all_inner_texts()
    close(float(cells[0]), chances.values[1], 1e-4)
    while "Choose" not in (label := app.page.evaluate("document.activeElement.innerText")[:6]):
        app.press("Tab")
    app.press("Tab").press("Enter")
    assert (label, app.params["target"]) == ("Choose", str(int(chances.indices[1])))
    assert app.page.evaluate("document.activeElement.innerText") == "Table"


def test_a_heatmaps_cell_can_be_chosen_from_its_table(app):
    grid = app.open("attention", prompt="The cat sat down").chart("each query")
    grid.get_by_role("button", name="Table").focus()
    app.press("Enter").page.get_by_role("button", name="Choose ·cat, ·sat").press("Enter")
    assert (app.settled().params["token"], app.params["key"]) == ("2", "1")


def test_the_focus_is_not_lost_and_letter_keys_can_be_switched_off(app):
    app.open("tokens").press("e").press("Escape")
    assert app.page.evaluate("document.activeElement.innerText") == "Edit"
    app.page.locator("summary[title=Keys]").press("Enter")
    app.press("Tab").press("Enter").press("n")
    assert "ids" not in app.params


def test_animation_follows_the_visitors_wish(app):
    app.open().page.get_by_role("button", name="▶ Play one step").click()
    stage = app.page.locator(".flow.prefill .stage").first
    for motion, name in (("reduce", "none"), ("no-preference", "arrive")):
        app.page.emulate_media(reduced_motion=motion)
        assert stage.evaluate("x => getComputedStyle(x).animationName") == name


def channels(name, theme):
    return np.array(list(bytes.fromhex(PALETTE[name][theme][1:]))) / 255


def contrast(*colours):
    """As WCAG 2.2 defines it."""
    linear = [
        [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in x] for x in colours
    ]
    dark, light = sorted(0.2126 * r + 0.7152 * g + 0.0722 * b for r, g, b in linear)
    return (light + 0.05) / (dark + 0.05)


@pytest.mark.parametrize("theme", [0, 1], ids=["light", "dark"])
def test_contrast_where_axe_cannot_see_it(theme):
    """It does not judge text in SVG, which is all of the charts."""
    tints = ("query", "key", "value", "attention", "ffn", "stream", "generated")
    assert round(contrast(np.full(3, 0x76 / 255), np.ones(3)), 2) == 4.54  # the published grey
    for base in ("paper", "panel"):
        ground = channels(base, theme)
        assert contrast(channels("neutral", theme), ground) >= 3
        for name in ("ink", "muted", *tints):
            assert contrast(channels(name, theme), ground) >= 4.5, name
        for name in (*tints, "negative", "positive"):
            for share in np.linspace(0, 1, 41):
                cell = ground + share * (channels(name, theme) - ground)
                assert contrast(channels(legible_on(base, name, share), theme), cell) >= 4.5
