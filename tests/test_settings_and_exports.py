"""Settings are shown wherever they act, and what is saved is what was on screen."""

import base64
import io
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from inference.analyses.outline import outline
from inference.engine import NotReadyError
from pages import PAGES
from tests.driving import Tab, downloaded
from tests.support import BARKING, DirectEngine
from ui.export import downloads
from ui.state import actions
from ui.state.link import SAMPLING

pytestmark = pytest.mark.slow

SETTINGS = {
    "temperature": "0.5",
    "top_k": "3",
    "top_p": "75%",
    "min_p": "0.1",
    "seed": "4",
    "repetition_penalty": "1.2",
    "logit_bias": "5=1",
    "temperature_last": "1",
    "schema": "{}",
    "stop": "x",
    "max_new_tokens": "9",
    "window": "99",
}


def test_every_setting_can_be_seen_and_cleared_on_the_chat_page(screens, tiny):
    assert SAMPLING.keys() <= SETTINGS.keys()
    screen = screens("chat", model=tiny, **SETTINGS)
    assert screen.all("settings")[0].text.count("Clear") == len(SETTINGS) + 1
    assert "top-p 0.75" in screen.all("settings")[0].text
    assert "schema" not in screen.click("JSON schemaClear").params
    assert screen.click("Clear all of these").params.keys().isdisjoint(SETTINGS)


def test_edits_of_a_token_go_with_their_text(screens, family):
    run = {"model": family("granitemoe"), "patch": "v:1.0.1:5.6", "reroute": "1.0.2.3"}
    screen = screens("ffn", zero_heads="1.1", **run).go(actions.use_prompt("Another text"))
    assert ("patch" in screen.params, "reroute" in screen.params) == (False, False)
    assert screen.params["zero_heads"] == "1.1"
    assert "the patch, the rerouted expert" in screen.messages[0]
    undone = screens("ffn", model=run["model"], ids="5", reroute="1.5.2.3").click("Undo")
    assert "reroute" not in undone.params
    assert "no longer in the text" in undone.messages[0]


def test_a_file_in_windows_1252_is_read_and_that_is_said(screens):
    saved = {"format": "tokenwalk-run", "version": 1, "link": {"prompt": "café"}}
    file = json.dumps(saved, ensure_ascii=False).encode("cp1252")
    screen = screens("tokens", run_file=base64.b64encode(file).decode())
    assert screen.params["prompt"] == "café"
    assert "read as Windows-1252" in screen.messages[0]


def test_exports_outlast_their_temporary_folder(screens, tiny):
    for _ in range(2):
        screen = screens("ffn", model=tiny, open="export", prepare="tensors")
        (link,) = (n.attributes["href"] for n in screen.nodes if "download" in n.attributes)
        assert downloads.path_of(link.split("/")[2]).stat().st_size > 0
        shutil.rmtree(downloads.folder().name)


def test_a_saved_run_opens_on_its_page_and_step(app):
    app.open("attention", prompt=BARKING, step="mask", layer=3, open="export")
    file, finding = downloaded(app, "Save the run"), app.text(".finding")
    app.open("tokens", open="export").page.locator("[name=run_file]").set_input_files(file)
    app.page.get_by_role("heading", name=PAGES["attention"].question).wait_for()
    assert (app.settled().params["step"], app.text(".finding")) == ("mask", finding)


def test_the_report_begins_with_the_view_on_screen(app, browser, tmp_path):
    app.open("sampler", top_k=3, temperature=0.5, open="export")

    def shown(tab):
        """The report is wider, since it has no guide, so its headings are longer."""
        labels = tab.page.locator(".picture").first.locator("svg text").all_text_contents()
        return tab.text(".finding"), [
            x for x in labels if not x.startswith("After") and "left" not in x
        ]

    words = shown(app)
    app.click("A report that works offline")
    (file := tmp_path / "report.html").write_bytes(
        downloaded(app, "Download report.html", role="link").read_bytes()
    )
    offline = Tab(browser, offline=True)
    offline.page.goto(file.as_uri())
    assert shown(offline.settled()) == words
    assert offline.errors == []
    offline.page.close()


def texts_of(file):
    return [
        "".join(x.itertext()) for x in ElementTree.parse(file).iter() if x.tag.endswith("}text")
    ]


def test_a_saved_chart_keeps_its_names_axes_and_fonts(app):
    chart = app.open("sampler").page.locator(".picture .chart").first
    file = downloaded(app, "SVG", chart)
    assert texts_of(file)[-1] == chart.locator(":scope > svg text").last.text_content()  # on top
    assert "data:font/woff2" in file.read_text("utf-8")
    app.open("attention").click("Hide the guides").chart("Every head").get_by_role(
        "button", name="SVG"
    ).focus()
    with app.page.expect_download() as download:
        app.page.keyboard.press("Enter")
    assert {"layer", "head", "29", "8"} <= set(texts_of(download.value.path()))


def test_a_saved_heatmap_has_no_hairlines(app):
    """Between two cells lies plain paper, and the edge of a cell is one step in colour."""
    chart = app.open("attention", prompt=BARKING).chart("each query")
    whole, cells = chart.bounding_box(), chart.locator(".nsewdrag").bounding_box()
    image = Image.open(io.BytesIO(downloaded(app, "PNG", chart).read_bytes())).convert("RGB")
    left, y = cells["x"] - whole["x"], cells["y"] - whole["y"] + cells["height"] * (6 + 0.15) / 8
    row = np.asarray(image)[round(3 * y), round(3 * left) : round(3 * (left + cells["width"]))]
    assert len({tuple(colour) for colour in row}) <= 8  # seven cells, and paper


def run_file(page, view, **link):
    saved = {"format": "tokenwalk-run", "version": 1, "link": link, "page": page, "view": view}
    return base64.b64encode(json.dumps(saved).encode()).decode()


def test_a_saved_view_opens_although_its_run_is_not_computed_yet(screens, tiny, monkeypatch):
    def only_tokens(engine, question, *arguments, **_):
        if question is not outline:
            raise NotReadyError("Running the model", 0.0)
        return ask(engine, question, *arguments)

    ask = DirectEngine.ask
    monkeypatch.setattr(DirectEngine, "ask", only_tokens)
    waiting = screens("ffn", run_file=run_file("attention", {"step": "mask"}, model=tiny))
    assert waiting.reply.waiting
    monkeypatch.setattr(DirectEngine, "ask", ask)
    opened = waiting.go(waiting.reply.next_step[0])
    assert (opened.path, opened.params["step"], opened.messages) == ("attention", "mask", [])
    assert "reopened" not in opened.params


def test_a_saved_timing_says_that_it_was_measured_again(screens, tiny):
    opening = screens("ffn", run_file=run_file("timing", {}, model=tiny))
    timing = opening.go(opening.reply.next_step[0])
    assert "A run file holds no timings" in timing.messages[0]
    assert timing.follow({}).messages == []


def test_the_export_button_leaves_sections_open_for_the_report(screens, tiny):
    screen = screens("ffn", model=tiny, open="numbers").click("Export")
    assert set(screen.params["open"].split(".")) == {"numbers", "export"}
