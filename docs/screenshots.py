"""`python -m docs.screenshots` redraws the README's picture.

With `--all` it also writes every page, light and dark, to screenshots/.
"""

import sys

from playwright.sync_api import sync_playwright

from pages import MENU
from tests.driving import ROOT, Server, Tab, launch_chromium


def main():
    with Server() as server, sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        Tab(browser, server.url).open(temperature=0).page.screenshot(
            path=ROOT / "docs/overview.png"
        )
        for theme in ("light", "dark") if "--all" in sys.argv else ():
            tab = Tab(browser, server.url, color_scheme=theme)
            for page in (page for pages in MENU.values() for page in pages):
                file = ROOT / "screenshots" / f"{page.name.lower()}-{theme}.png"
                tab.open(page.path).page.screenshot(path=file)


if __name__ == "__main__":
    main()
