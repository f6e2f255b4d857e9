"""What can be wrong with a screen in a browser. Each check gives a list of faults."""

from start import AXE
from tests.conftest import missing
from tests.driving import ROOT

UNREADABLE = (ROOT / "tests/web/unreadable.js").read_text("utf-8").partition("export default ")[2]
# axe takes long over each piece of text, so it sees only the first of many that are alike.
VIOLATIONS = """async () => {
    const all = (selector) => [...document.querySelectorAll(selector)]
    const seen = new Set(), isFirst = (kind) => !seen.has(kind) && seen.add(kind)
    const alike = [
        ...all("tbody tr:nth-child(n+4)"),
        ...all(".code code > span").filter((span) => !isFirst(span.className)),
    ]
    const places = alike.map((node) => [node, document.createComment("")])
    for (const [node, gap] of places) node.replaceWith(gap)
    const options = { resultTypes: ["violations"], rules: { "target-size": { enabled: true } } }
    const { violations } = await axe.run(options)
    for (const [node, gap] of places) gap.replaceWith(node)
    return violations.map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 200)}`)
}"""
BAD_CHARTS = """() => [...document.querySelectorAll("figure.chart")]
    .filter((x) => x.checkVisibility({ visibilityProperty: true }))
    .flatMap((x) => [
        (!x.ariaDescription || /undefined|NaN/.test(x.ariaDescription)) && "undescribed",
        !x.matches(".fixed") && x.offsetHeight <= 40 && "flat",
        x.closest(".picture") && x.plot?._fullLayout?._size.w < 0.25 * x.clientWidth && "squeezed",
    ].filter(Boolean).map((fault) => `${fault}: ${x.ariaLabel}`))"""
TOO_WIDE = """() => {
    const all = (selector) => [...document.querySelectorAll(selector)]
    const scrolling = all(".screen, .screen > *, .picture, .content")
        .filter((box) => box.scrollWidth > box.clientWidth + 1 && !box.querySelector(".flow"))
    const outside = all(".screen > *, .tries")
        .filter((box) => innerWidth > 900 && box.getBoundingClientRect().right > innerWidth + 1)
    return [...scrolling, ...outside].map((box) => `too wide: ${box.className || box.tagName}`)
}"""
TOO_TALL = """() => {
    const [tries, footer] = [".tries", "footer"].map((x) => document.querySelector(x))
    const excess = tries.getBoundingClientRect().bottom - footer.getBoundingClientRect().top
    return excess > 0 ? [`needs scrolling by ${excess} px`] : []
}"""


def violations(tab):
    """Of the rules of accessibility, as axe judges them."""
    if not AXE.exists():
        missing("axe-core is not installed; it needs npm")
    if not tab.page.evaluate("'axe' in window"):
        tab.page.add_script_tag(path=AXE)
    return tab.page.evaluate(VIOLATIONS)


def drawing_faults(tab):
    """Text that overprints or is cut off, charts that cannot be read, and boxes that stick out."""
    return [x for script in (UNREADABLE, BAD_CHARTS, TOO_WIDE) for x in tab.page.evaluate(script)]


def scrolling_needed(tab):
    return tab.page.evaluate(TOO_TALL)
