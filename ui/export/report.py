"""Several pages as one HTML file that needs no server and no network.

It carries the app's own scripts, so it is drawn by the same code as the screen.
"""

import base64
import html
import json
import re
from importlib import resources

from ui import WEB, stylesheet
from viz.markup import Child, el
from viz.theme import PALETTE
from viz.wire import to_json

_DRAW = """
import { drawCharts } from "tokenwalk/charts.js"
import { patch } from "tokenwalk/patch.js"
import { showValue } from "tokenwalk/fields.js"
import { bringIntoView } from "tokenwalk/scrolling.js"
import { applyTheme } from "tokenwalk/theme.js"

const { palette, tree } = JSON.parse(document.getElementById("report").textContent)
window.reportsPlotly = window.Plotly
applyTheme(palette)
patch(document.body, null, null, tree)
const root = document.querySelector(".tokenwalk")
root.querySelectorAll("[type=range]").forEach(showValue)
bringIntoView(root, "")
await drawCharts(root)
root.dataset.state = "ready"
"""
_STYLE = """
* { box-sizing: border-box; }
body { background: var(--paper); }
.tokenwalk { position: static; height: auto; transform: none; }
.tokenwalk :is([data-go], input, select) { pointer-events: none; }
.tokenwalk .pill[data-go]:not([aria-pressed="true"]) { display: none; }
"""
REPORT_STYLE = """
.tokenwalk { width: 1216px; margin: 24px auto; }
.tokenwalk main > section { margin-top: 36px; break-inside: avoid; }
.tokenwalk .fold > h2 { margin: 18px 0 10px; font-size: 18px; font-weight: 700; }
"""
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval' data:;"
    " style-src 'unsafe-inline'; img-src data: blob:"
)


def offline_file(title: str, body: Child, style: str) -> str:
    plotly = (resources.files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
    content = {"palette": PALETTE, "tree": el("div.tokenwalk", body)}
    inert = to_json(content).replace("<", "\\u003c")  # so that no text can end the element
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{html.escape(title)}</title>'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<style>{stylesheet()}{_STYLE}{style}</style>"
        f'<script type="importmap">{json.dumps({"imports": _modules()})}</script><body>'
        f'<script type="application/json" id="report">{inert}</script>'
        f'<script>{plotly}</script><script type="module">{_DRAW}</script></html>'
    )


def _modules() -> dict[str, str]:
    """Each script as an address that holds it. Their imports of each other go by these names."""
    addresses = {}
    for file in WEB.glob("*.js"):
        code = re.sub(r'(from "|import\(`)\./', r"\1tokenwalk/", file.read_text("utf-8"))
        held = base64.b64encode(code.encode()).decode()
        addresses[f"tokenwalk/{file.name}"] = f"data:text/javascript;charset=utf-8;base64,{held}"
    return addresses
