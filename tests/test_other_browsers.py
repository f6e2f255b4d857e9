"""The main journey, a drag and a lesson in Firefox and WebKit, driven by Selenium."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from glob import glob

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.webkitgtk.service import Service as WebKitService

from pages import MENU
from start import GECKODRIVER
from tests.conftest import missing
from tests.driving import until
from tests.support import BARKING, mostly_large

pytestmark = pytest.mark.slow


@contextmanager
def firefox():
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    driver = shutil.which("geckodriver") or shutil.which(GECKODRIVER)
    if not program or not driver:
        missing("Firefox or its geckodriver is not installed")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    options.set_preference("network.proxy.type", 0)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        yield browser


@contextmanager
def webkit():
    programs, driver = glob("/usr/lib/*/webkit2gtk-*/MiniBrowser"), shutil.which("WebKitWebDriver")
    if not programs or not driver or not shutil.which("Xvfb"):
        missing("WebKitGTK's driver or Xvfb is not installed")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as screen:
        try:
            display = {"DISPLAY": f":{screen.stdout.readline().strip()}"}
            options = webdriver.WebKitGTKOptions()
            options.binary_location = programs[0]
            options.add_argument("--automation")
            service = WebKitService(driver, env=os.environ | display)
            with webdriver.WebKitGTK(options=options, service=service) as browser:
                yield browser
        finally:
            screen.terminate()


class Window:
    def __init__(self, browser, url):
        self.browser, self.url = browser, url

    def open(self, link):
        self.browser.get(f"{self.url}/{link}")
        self.settled().browser.execute_script(
            "window.errors = []; for (const kind of ['error', 'unhandledrejection'])"
            " addEventListener(kind, (e) => errors.push(String(e.message ?? e.reason)))"
        )
        return self

    def settled(self):
        until(lambda: self.all(".tokenwalk[data-state=ready]"))
        return self

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((x) => x.textContent)"
        return self.browser.execute_script(script, selector)

    def click(self, selector):
        self.all(selector)[0].click()
        return self.settled()

    @property
    def errors(self):
        return self.browser.execute_script("return window.errors")


@pytest.fixture(
    scope="module", params=mostly_large([firefox, webkit], firefox), ids=["firefox", "webkit"]
)
def window(request, server):
    with request.param() as browser:
        browser.set_window_size(1300, 860)
        yield Window(browser, server.url)


def test_the_main_journey(window):
    window.open("?temperature=0").click("[data-do=edit]")
    window.all(".editor textarea")[0].send_keys(BARKING, Keys.ENTER)
    assert "".join(window.settled().texts(".bar .chip")).replace("·", " ") == BARKING
    for page in MENU["One token"]:
        assert (window.texts("h1"), window.texts("main [role=alert]")) == ([page.question], [])
        assert len(window.all("figure.chart .main-svg")) >= len(window.all("figure.chart"))
        assert window.all(".guide-card")[0].is_displayed()
        window.click("footer .next a")
    assert len(window.click(".large.primary").texts(".bar .chip.generated")) == 1
    window.browser.back()
    until(lambda: not window.texts(".bar .chip.generated"))
    assert window.errors == []


def test_a_long_drag_of_the_sampler(window):
    before = window.open("sampler").texts(".picture .chart > svg text")
    drag = ActionChains(window.browser, duration=0).click_and_hold(
        window.all("[type=range][name=temperature]")[0]
    )
    for step in range(120):
        drag.move_by_offset(-3 if step % 2 else 2, 0)
    drag.perform()
    assert window.texts(".picture .chart > svg text") != before
    ActionChains(window.browser).release().perform()
    until(lambda: "temperature=0." in window.settled().browser.current_url)
    assert window.errors == []


def test_a_lesson_and_its_answer_after_a_reload(window):
    window.open("?prompt=The+cat+sat+on+the&lesson=tour&lesson_step=0")
    window.all("[name=given]")[0].send_keys("window", Keys.ENTER)
    assert "Right" in window.settled().texts(".lesson")[0]
    assert window.errors == []
    assert "answers" not in window.browser.current_url
    window.browser.refresh()
    assert "Right" in window.settled().texts(".lesson")[0]
