// Saving what is on screen: a chart as SVG or PNG, its data as CSV.
import { make } from "./dom.js"
import { colour } from "./theme.js"

const PAINT = [
  "fill",
  "fill-opacity",
  "stroke",
  "stroke-width",
  "stroke-opacity",
  "stroke-dasharray",
]
const STYLES = [
  ...PAINT,
  "opacity",
  "font-family",
  "font-size",
  "font-weight",
  "text-anchor",
  "vector-effect",
  "white-space",
]

export function save(name, content, type) {
  const mark = type === "text/csv" ? ["\ufeff"] : [] // tells Excel that it is UTF-8
  const href = URL.createObjectURL(new Blob([...mark, content], { type }))
  make("a", { href, download: name }).click()
  URL.revokeObjectURL(href)
}

/** Buttons for a chart, or for a diagram that is plain SVG. */
export function savers(picture) {
  const name = () => picture.ariaLabel.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 60)
  const actions = {
    SVG: () => save(`${name()}.svg`, asSvg(picture), "image/svg+xml"),
    PNG: async () => save(`${name()}.png`, await asPng(picture), "image/png"),
    ...(picture.plot && { CSV: () => save(`${name()}.csv`, asCsv(picture), "text/csv") }),
  }
  const button = ([text, onclick]) => make("button", { onclick, title: `Save as ${text}` }, text)
  return make("span", { className: "savers" }, ...Object.entries(actions).map(button))
}

/** The picture's SVG layers, with the styles that they have on screen written into them. */
function asSvg(picture) {
  const whole = document.createElementNS("http://www.w3.org/2000/svg", "svg")
  const size = { width: picture.clientWidth, height: picture.clientHeight }
  for (const [name, value] of Object.entries(size)) whole.setAttribute(name, value)
  whole.style.background = colour("paper")
  for (const layer of picture.querySelectorAll(".main-svg, :scope > svg")) {
    const copy = whole.appendChild(layer.cloneNode(true))
    const [originals, copies] = [layer, copy].map((svg) => svg.querySelectorAll("*"))
    copy.style.overflow = "visible"
    originals.forEach((original, i) => {
      const style = getComputedStyle(original)
      for (const name of STYLES) copies[i].style.setProperty(name, style.getPropertyValue(name))
    })
  }
  return new XMLSerializer().serializeToString(whole)
}

async function asPng(picture) {
  const image = make("img", { src: `data:image/svg+xml,${encodeURIComponent(asSvg(picture))}` })
  await image.decode()
  const canvas = make("canvas", { width: 3 * image.width, height: 3 * image.height })
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height)
  return new Promise((done) => canvas.toBlob(done))
}

/** One row a point: its series, where it stands (by label, if the axis has them) and its value. */
function asCsv(chart) {
  if (chart.live) return lines(chart.rows)
  const { _fullData: traces, layout } = chart.plot
  const plain = (text) => new DOMParser().parseFromString(text, "text/html").body.textContent
  const named = (axis, at) => {
    const { tickvals, ticktext } = layout[`${axis}axis`] ?? {}
    const index = ticktext ? [...tickvals].indexOf(at) : -1
    return index < 0 ? at : plain(ticktext[index])
  }
  const rows = traces.flatMap((trace) => {
    const series = trace._input.name ? plain(trace.name) : ""
    const at = (axis, i) => named(axis, (trace[`${axis}0`] ?? 0) + i * (trace[`d${axis}`] ?? 1))
    if (trace.z)
      return trace.z.flatMap((row, y) =>
        Array.from(row, (z, x) => [series, at("x", x), at("y", y), z]),
      )
    if (trace.values) return trace.ids.map((id, i) => [id, "", "", trace.values[i]])
    if (traces[0].z) return [] // words or targets laid over a heatmap
    return Array.from(trace.x, (x, i) => [series, named("x", x), named("y", trace.y[i]), ""])
  })
  return lines([["series", "x", "y", "value"], ...rows])
}

function lines(rows) {
  const cell = (value) => {
    if (typeof value !== "string") return Number.isFinite(value) ? value : ""
    return `"${(/^\s*[=+\-@]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`
  }
  return rows.map((row) => `${row.map(cell).join(",")}\n`).join("")
}
