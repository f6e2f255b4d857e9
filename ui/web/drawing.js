// What the live figures share. They are laid out in pixels, from the top left, on one pair of axes:
// Plotly redraws that several times faster than subplots.
import { make } from "./dom.js"
import { colour } from "./theme.js"

export const SANS = '"Source Sans", sans-serif'
export const MONO = '"Source Code Pro", monospace'

export function canvas(chart, data) {
  const hidden = (range) => ({ visible: false, range, fixedrange: true })
  const layout = {
    xaxis: hidden([0, chart.clientWidth]),
    yaxis: hidden([chart.clientHeight, 0]),
    margin: { l: 0, r: 0, t: 0, b: 0 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
    barmode: "overlay",
    barcornerradius: 3,
  }
  return { data, layout }
}

/** Words as one trace. Each is {x, y, text} and may set tint, size, family, weight and align. */
export function words(name, items) {
  const each = (key, otherwise) => items.map((item) => item[key] ?? otherwise)
  const side = { left: "middle right", centre: "middle center", right: "middle left" }
  return {
    name,
    type: "scatter",
    mode: "text",
    x: each("x"),
    y: each("y"),
    text: items.map(({ text }) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;")),
    textposition: each("align", "left").map((align) => side[align]),
    textfont: {
      color: each("tint", "ink").map(colour),
      size: each("size", 14),
      family: each("family", SANS),
      weight: each("weight", 400),
    },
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
    .replaceChildren(...pieces)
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
