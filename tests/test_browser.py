"""The real app in Chromium."""

import base64
import random
from xml.etree import ElementTree

import pandas as pd
import pytest
from safetensors.torch import load_file

from inference.loading.device import pick_device
from pages import PAGES
from tests.driving import Tab, downloaded
from tests.support import AWKWARD, BARKING, GPT2, SMOL, close

pytestmark = pytest.mark.slow


def test_the_main_journey(app):
    app.open().type_prompt(BARKING)
    assert app.chips == ["The", "·dog", "·that", "·we", "·met", "·today", "·was", "·barking"]
    assert pick_device().type.upper() in app.text(".screen > header")
    assert app.click("Tokens →", "link").text("h1") == PAGES["tokens"].question
    assert (app.press("ArrowRight").text("h1"), len(app.chips)) == (PAGES["embeddings"].question, 8)

    app.click("Learn", "link").click("One token", "link").click("Attention", "link").click("·was")
    app.page.get_by_label("Layer", exact=True).select_option("13")
    assert "·was gives 93% of its attention to ·dog" in app.settled().text(".finding")
    assert "head 7" in app.click("Previous head").text(".finding")
    app.click("Sampler", "link").hold_slider("Temperature", 0.25)
    assert 0.4 < float(app.release().params["temperature"]) < 0.6
    app.click("+ Next token").click("+ Next token").press("n").press("u").click("Attention", "link")
    assert app.page.locator(".bar .chip.generated").count() == 2

    before = (app.params, app.chips, app.text(".screen > main"))
    app.page.reload()
    assert (app.settled().params, app.chips, app.text(".screen > main")) == before
    app.page.go_back()
    app.page.get_by_role("heading", name=PAGES["sampler"].question).wait_for()


def test_typed_markup_stays_text(app):
    app.open("attention").type_prompt(AWKWARD)
    assert "".join(app.chips).replace("·", " ") == AWKWARD
    app.open("logits", prompt=AWKWARD, open="positions")
    assert app.chart("surprising").locator(".xtick text").all_text_contents() == app.chips[1:]
    app.open("sampler", example="<b>a</b> 5, &amp; 2, $x$ 1")
    assert {"<b>a</b>", "&amp;", "$x$"} <= set(
        app.page.locator(".picture text").all_text_contents()
    )


def test_bad_prompts_are_refused_and_kept(app):
    app.open("attention", layer=999, until=12)  # the message outlives the streaming
    assert app.messages == ["There is no layer 999: it runs from 0 to 29. Showing 11 instead."]
    noise = base64.b64encode(random.Random(0).randbytes(60_000)).decode()
    for text, cause in {
        "": "is empty",
        "word " * 3000: "limit is 2,048",
        noise: "limit is 2,048",
        "x" * 2**21: "limit is 1 MB",
    }.items():
        app.type_prompt(text)
        assert sum(cause in message for message in app.messages) == 1
        assert app.page.get_by_label("Prompt", exact=True).input_value() == text
    assert app.type_prompt("Fine now").chips == ["Fine", "·now"]


def test_a_long_run_has_a_link_that_reloads(app):
    app.open("tokens").type_prompt(" ".join(f"word{i} 猫" for i in range(220)))
    before = app.text(".screen > main")
    assert list(app.params) == ["packed"]
    app.page.reload()
    assert app.settled().text(".screen > main") == before


def test_choosing_models(app, tiny, tmp_path):
    app.open("rope", prompt="My own words", model=tiny)
    assert "has not been opened here yet" in app.messages[0]
    app.page.get_by_role("button", name="Look up").click()
    assert "of 0–2" in app.settled().text(".pickers")
    for name, cause in {
        str(tmp_path): "no config.json",
        "no such/model/": "neither a folder",
    }.items():
        app.page.locator("summary[title=Model]").click()
        app.page.get_by_label("Another model").fill(name)
        (message,) = app.press("Enter").messages
        assert cause in message
    app.page.locator("summary[title=Model]").click()
    app.page.get_by_role("button", name=GPT2).click()
    assert (app.settled().chips, app.params["model"]) == (["My", "·own", "·words"], GPT2)
    assert "has no RoPE" in app.text(".lede")


def test_the_dark_theme_reaches_the_charts_and_is_remembered(app):
    def colours():
        bar = app.chart("highest logits").locator(".point path").first
        return app.page.locator(".tokenwalk").evaluate(
            "e => getComputedStyle(e).backgroundColor"
        ), bar.evaluate("e => e.style.fill")

    app.open("logits")
    assert colours() == ("rgb(255, 255, 255)", "rgb(181, 49, 127)")
    app.click("Switch between light and dark").page.reload()
    app.settled()
    assert colours() == ("rgb(16, 21, 30)", "rgb(242, 125, 190)")


def test_a_table_sorts_and_downloads(app):
    app.open("tokens", open="numbers").click("id")
    assert app.page.locator("tbody td:nth-child(3)").all_inner_texts() == [
        "260",
        "335",
        "504",
        "2643",
        "2644",
    ]
    with app.page.expect_download() as download:
        app.click("Download CSV")
    assert (
        download.value.path().read_text("utf-8-sig").splitlines()[1] == "0,The,504,54 68 65,False"
    )


def test_presenting_is_driven_by_a_clicker(app):
    def height():
        return app.page.locator(".finding").bounding_box()["height"]

    small = app.open() and height()
    app.press("p")
    assert (app.page.locator(".screen > header").is_visible(), height() > small) == (False, True)
    assert app.press("PageDown").params.items() >= {"present": "1", "card": "1"}.items()
    while "card" in app.params:
        app.press("PageDown")
    assert app.text("h1") == PAGES["tokens"].question
    assert "present" not in app.press("Escape").params


def test_charts_export_as_svg_png_and_csv(app, expected, open_run):
    prompt = "=1+1 <b>a</b>"
    app.open("attention", prompt=prompt)
    chart, walk = app.chart("each query"), open_run(SMOL, prompt)
    svg = ElementTree.parse(downloaded(app, "SVG", chart))
    assert set(app.chips) <= {
        "".join(e.itertext()) for e in svg.iter("{http://www.w3.org/2000/svg}text")
    }
    assert downloaded(app, "PNG", chart).read_bytes().startswith(b"\x89PNG")
    rows = pd.read_csv(downloaded(app, "CSV", chart))
    close(rows["value"].fillna(0), expected(SMOL, walk.ids).attentions[11][0, 8].flatten(), 1e-4)
    assert (rows["x"][0], rows["y"].iloc[-1]) == ("'=", app.chips[-1])
    for path, picture in (("sampler", ".picture .chart"), ("", ".diagram")):
        svg = downloaded(app.open(path), "SVG", app.page.locator(picture)).read_text("utf-8")
        assert "·window" in svg


def test_a_layers_tensors_and_an_offline_report(app, browser, expected, open_run, tmp_path):
    app.open("attention", prompt=AWKWARD, layer=3, open="export")
    finding = app.text(".finding")
    app.page.get_by_role("button", name="Layer 3's tensors").click()
    tensors = load_file(downloaded(app.settled(), "Download layer-3.safetensors", role="link"))
    close(
        tensors["layers.3.attn_weights"],
        expected(SMOL, open_run(SMOL, AWKWARD).ids).attentions[3][0],
        1e-4,
    )
    assert all(name.startswith("layers.3.") for name in tensors)

    app.click("A report that works offline")
    file = tmp_path / "report.html"
    file.write_bytes(downloaded(app, "Download report.html", role="link").read_bytes())
    offline = Tab(browser, offline=True)
    offline.page.goto(file.as_uri())
    text = offline.text("body")
    assert (finding in text, AWKWARD in text, offline.errors) == (True, True, [])
    assert offline.page.locator(".js-plotly-plot").count() > 10
    assert [url for url in offline.requests if url.startswith("http")] == []
    offline.page.close()
