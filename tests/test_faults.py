"""Things that break while a visitor's tokens are being generated."""

import os
import signal

import pytest

from tests.driving import Server, Tab, until

pytestmark = pytest.mark.slow

ENDLESS = {"until": 2000, "top_k": 5, "logit_bias": "2=ban,7=ban"}


def start_generating(tab, **params):
    tab.page.goto(f"{tab.url}/generate?" + "&".join(f"{k}={v}" for k, v in params.items()))
    tab.page.locator(".bar .chip.generated").first.wait_for()
    return until(lambda: tab.params.get("ids"))


def test_the_engine_is_killed_and_the_run_goes_on_as_if_it_had_not_been(app, server, screens):
    drawn, killed = start_generating(app, until=40, temperature=0), server.engine
    assert drawn.count(".") < 39
    killed.kill()
    assert app.settled().messages == []
    assert app.params["ids"].startswith(drawn)
    assert app.params["ids"] == screens("generate", until=40, temperature=0).params["ids"]
    assert server.engine.pid != killed.pid


def test_a_closed_tab_ends_its_work(browser, server):
    tab, engine = Tab(browser, server.url), server.engine
    start_generating(tab, **ENDLESS)
    tab.page.close()
    server.wait_for_engine()  # which has no request left
    until(lambda: engine.cpu_percent(0.5) == 0, 10)


def test_a_closed_tab_ends_a_long_job_halfway(browser, server):
    tab, engine = Tab(browser, server.url), server.engine
    tab.page.goto(f"{server.url}/experiments?prompt=Why{'+not' * 100}&open=sweep")
    tab.page.locator(".fold progress").wait_for()
    tab.page.close()
    until(lambda: engine.cpu_percent(0.5) == 0, 30)


@pytest.mark.skipif(os.name == "nt", reason="sends signals")
@pytest.mark.large
def test_ctrl_c_in_mid_generation_leaves_no_process_and_a_restart_gives_the_same_view(
    tab, make_tiny
):
    model = make_tiny(max_position_embeddings=2048)
    with Server("--model", model) as first:
        tab.url = first.url
        before, link = tab.open("cache", until=3, layer=1).text(".screen"), tab.page.url
        start_generating(tab, **ENDLESS)
        for child in first.family()[1:]:  # a terminal signals all of them
            child.send_signal(signal.SIGINT)
        first.stop_signal = signal.SIGINT
    assert (first.survivors, "Traceback" in first.output) == ([], False)
    with Server("--model", model, port=first.port) as second:
        tab.page.goto(link)
        assert tab.settled().text(".screen") == before
        start_generating(tab, **ENDLESS)
    assert (second.survivors, "Traceback" in second.output) == ([], False)  # after SIGTERM
