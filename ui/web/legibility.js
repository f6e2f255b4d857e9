// Plotly draws every label, whether or not it fits. This hides those that would overprint; hover,
// touch and the chart's table still give them.
const LINE = 0.95 // of the font size: the least distance between two labels that lie side by side
const SMALLEST = 11 // pixels

/** @param {Plot} plot */
export function hideWhatDoesNotFit(plot) {
  const scale = plot.getBoundingClientRect().width / plot.offsetWidth
  for (const axis of plot.querySelectorAll(".xaxislayer-above, .yaxislayer-above")) {
    thinOut([...axis.querySelectorAll("text")], scale)
  }
  const { _fullData: traces, _fullLayout: layout } = plot
  if (!traces.some((trace) => trace.type === "heatmap")) return
  const [width, height] = [layout.xaxis, layout.yaxis].map((x) => Math.abs(x.l2p(1) - x.l2p(0)))
  const numbers = [...plot.querySelectorAll(".textpoint text")]
  const fits = (text) => text.getComputedTextLength() <= width - 2 && sizeOf(text) <= height
  if (!numbers.every(fits)) numbers.forEach(shorten)
  if (!numbers.every(fits)) for (const text of numbers) text.remove()
}

/** On a phone, a grid of percentages has room for the digits alone. */
function shorten(text) {
  if (!/^\d+%$/.test(text.textContent)) return
  text.textContent = text.textContent.slice(0, -1)
  text.style.fontSize = `${SMALLEST}px`
}

const sizeOf = (text) => Number.parseFloat(text.style.fontSize)

/** Keeps each label that is clear of the last one kept. A bold one marks the focus, and wins. */
function thinOut(labels, scale) {
  const places = labels
    .filter((label) => label.textContent)
    .map((label) => ({ label, box: label.getBoundingClientRect() }))
  const isBold = ({ label }) => Boolean(label.querySelector("[style*=bold]"))
  const kept = []
  for (const place of [...places.filter(isBold), ...places.filter((x) => !isBold(x))]) {
    if (kept.some((other) => collide(place, other, scale))) place.label.remove()
    else kept.push(place)
  }
}

function collide(a, b, scale) {
  const least = LINE * sizeOf(a.label) * scale
  const [one, two] = [a, b].map(({ label }) => label.getScreenCTM())
  if (one.b) {
    // Slanted labels run parallel, so what counts is the distance between their baselines.
    const [x, y] = ["x", "y"].map((axis) => Number(a.label.getAttribute(axis)))
    const [p, q] = [one, two].map((matrix) => new DOMPoint(x, y).matrixTransform(matrix))
    return Math.abs((p.x - q.x) * one.b) / scale < least
  }
  const sideBySide = a.box.right + 2 <= b.box.left || b.box.right + 2 <= a.box.left
  return !sideBySide && Math.abs(a.box.y - b.box.y) < least
}
