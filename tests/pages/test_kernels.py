"""The kernels page: the counts of its ladder, and a visitor's own trace."""

import gzip

import pytest

from tests.support import numbers
from tests.test_kernels import TRACE

pytestmark = pytest.mark.slow


def test_the_ladder_counts_the_kernels_that_the_timeline_shows(screens, tiny):
    ladder = screens("kernels", model=tiny, view="ladder")
    shown = [numbers(x.text) for x in ladder.nodes if x.tag == "td"]
    for rung in ("plain", "fused"):
        step = screens("kernels", model=tiny, zoom="step", rung=rung)
        assert numbers(step.finding)[:1] in shown
    assert "calculated" in ladder.all("picture")[0].text.lower()


def test_an_own_trace_is_summed_up_and_outlasts_a_reload_and_a_bad_file(app, tmp_path):
    def upload(name, data):
        (file := tmp_path / name).write_bytes(data)
        app.page.locator("main input[type=file]").set_input_files(file)

    app.open("kernels", view="trace")
    upload("step.json", TRACE)
    app.page.get_by_text("34.0%").first.wait_for()
    app.settled().page.reload()
    assert "aten::item" in app.settled().text(".screen > main")
    upload("cut.json.gz", gzip.compress(TRACE)[:-20])
    app.page.get_by_text("cut short").wait_for()
    assert "aten::item" in app.settled().text(".screen > main")
