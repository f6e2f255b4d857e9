// What the live figures share. They are laid out in pixels, from the top left, on one pair of axes:
// Plotly redraws that several times faster than subplots.
import { make } from "./dom.js"
import { colour } from "./theme.js"

const CORNER = 3
const SVG = "http://www.w3.org/2000/svg"
const SANS = '"Source Sans", sans-serif'
export const MONO = '"Source Code Pro", monospace'

export function canvas(data, { width, height }) {
  const hidden = (range) => ({ visible: false, range, fixedrange: true })
  const layout = {
    xaxis: hidden([0, width]),
    yaxis: hidden([height, 0]),
    margin: { l: 0, r: 0, t: 0, b: 0 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
    barmode: "overlay",
    barcornerradius: CORNER,
  }
  return { data, layout }
}

/**
 * Write words over a chart. Each is {x, y, text} and may set tint, size, family, weight and align.
 * As a Plotly trace they took three times as long as all the rest, so these are plain elements,
 * and only what has changed is touched.
 */
export function write(chart, items) {
  chart.words ??= chart.appendChild(document.createElementNS(SVG, "svg"))
  chart.words.ariaHidden ??= true
  const texts = chart.words.children
  while (texts.length > items.length) chart.words.lastChild.remove()
  items.forEach(
    ({ x, y, text, tint = "ink", size = 14, family = SANS, weight = 400, align }, i) => {
      const element = texts[i] ?? chart.words.appendChild(document.createElementNS(SVG, "text"))
      const anchor = { centre: "middle", right: "end" }[align] ?? "start"
      const style = `font:${weight} ${size}px ${family};fill:var(--${tint});text-anchor:${anchor}`
      const wanted = { x: x.toFixed(1), y: (y + 0.34 * size).toFixed(1), style }
      for (const name in wanted) {
        if (element.getAttribute(name) !== wanted[name]) element.setAttribute(name, wanted[name])
      }
      if (element.textContent !== text) element.textContent = text
    },
  )
}

/**
 * Lay an empty box over each part of a chart, so that a guide's card can light it up.
 * @param {HTMLElement} chart
 * @param {Record<string, {x: number, y: number, width: number, height: number}>} parts by name
 */
export function markParts(chart, parts) {
  const boxes = new Map([...chart.querySelectorAll(".part")].map((box) => [box.dataset.part, box]))
  for (const [name, box] of boxes) if (!(name in parts)) box.remove()
  for (const [name, { x, y, width, height }] of Object.entries(parts)) {
    const box = boxes.get(name) ?? chart.appendChild(make("span", { className: "part" }))
    const place = `left:${x}px;top:${y}px;width:${width}px;height:${height}px`
    const style = `position:absolute;pointer-events:none;${place}`
    if (box.getAttribute("style") === style) continue
    box.dataset.part = name
    box.setAttribute("style", style)
  }
}

/** Horizontal bars as one trace. Each is {x, y, length, thickness, tint, value}. */
export function bars(name, items) {
  const each = (key) => items.map((item) => item[key])
  return {
    name,
    type: "bar",
    orientation: "h",
    base: each("x"),
    x: each("length"),
    y: each("y"),
    width: each("thickness"),
    customdata: each("value"),
    marker: { color: each("tint").map(colour), line: { width: 0 } },
  }
}

/**
 * In mid-drag, reshape the bars that Plotly has drawn: a full redraw alone can take a whole frame.
 * False if the figure is anything but the same bars in new places.
 */
export function moveBars(plot, [trace, ...others]) {
  const paths = plot.querySelectorAll(".barlayer .point path")
  if (others.length || paths.length !== trace.x.length) return false
  paths.forEach((path, i) => {
    const [length, thickness] = [trace.x[i], trace.width[i]]
    const r = Math.min(CORNER, length / 2, thickness / 2)
    const [left, top] = [trace.base[i], trace.y[i] - thickness / 2]
    const end = `a${r} ${r} 0 0 1 ${r} ${r}v${thickness - 2 * r}a${r} ${r} 0 0 1 ${-r} ${r}`
    path.setAttribute("d", `M${left} ${top}h${length - r}${end}H${left}Z`)
    path.style.fill = trace.marker.color[i]
  })
  plot.data[0] = trace
  return true
}

/** Strokes as one trace. Each is a list of [x, y]. */
export function strokes(name, paths, tint, width, dash = "solid") {
  const points = paths.flatMap((path) => [...path, [null, null]])
  const line = { color: colour(tint), width, dash, simplify: false }
  const [x, y] = [0, 1].map((i) => points.map((point) => point[i]))
  return { name, type: "scatter", mode: "lines", x, y, line }
}

/** Write the page's finding. A part is a string, or [text, colour] for a stressed one. */
export function announce(chart, parts) {
  const stressed = ([text, tint]) =>
    make("bdi", { className: `named ${tint}` }, /[\p{L}\p{N}]/u.test(text) ? text : `“${text}”`)
  const pieces = parts.map((part) => (typeof part === "string" ? part : stressed(part)))
  chart
    .closest("main")
    .querySelector("p.live")
    ?.replaceChildren(...pieces) // a lesson may put its own sentence there
}

export function clipped(text, most) {
  const letters = [...text]
  return letters.length <= most ? text : `${letters.slice(0, most - 1).join("")}…`
}

export const fixed = (value, places) =>
  (Math.abs(value) < 0.5 * 10 ** -places ? 0 : value).toFixed(places).replace("-", "−")

export function percent(share) {
  if (share === 0 || share >= 0.001) return `${(100 * share).toFixed(1)}%`
  return share >= 1e-5 ? `${(100 * share).toFixed(3)}%` : "<0.001%"
}
