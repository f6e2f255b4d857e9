// Saving what is on screen: a chart as SVG or PNG, its data as CSV.
import { base64 } from "./address.js"
import { make } from "./dom.js"
import { colour, recoloured } from "./theme.js"

const AXIS = 52 // pixels for an axis with its title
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
  "font-style",
  "dominant-baseline",
  "display",
]

export function save(name, content, type) {
  const mark = type === "text/csv" ? ["\ufeff"] : [] // tells Excel that it is UTF-8
  const href = URL.createObjectURL(new Blob([...mark, content], { type }))
  make("a", { href, download: name }).click()
  URL.revokeObjectURL(href)
}

/** The picture's SVG layers, with the styles that they have on screen written into them. */
export async function asSvg(picture) {
  const fonts = await fontsInUse()
  const withAxes = await withOwnAxes(picture)
  const svg = layersOf(withAxes ?? picture, fonts)
  withAxes?.remove()
  return svg
}

/**
 * Some charts hide their axes, since the page writes the labels around them. For a file, this
 * draws such a chart once more with its axes, out of sight. The caller removes the copy.
 */
async function withOwnAxes(chart) {
  const { data, layout } = JSON.parse(chart.figure ? recoloured(chart.figure) : '{"layout": {}}')
  const axes = [layout.xaxis, layout.yaxis]
  if (!axes.every((axis) => axis?.visible === false && axis.title?.text)) return null
  const numbered = { visible: true, dtick: 1, showgrid: false, zeroline: false }
  for (const axis of axes) Object.assign(axis, numbered)
  layout.xaxis.side = "top"
  const [width, height] = [chart.clientWidth + AXIS, chart.clientHeight + AXIS]
  const copy = chart.closest(".tokenwalk").appendChild(document.createElement("div"))
  copy.style.cssText = `position:fixed;left:200vw;top:0;width:${width}px;height:${height}px`
  const margin = { l: AXIS, t: AXIS, r: 0, b: 0 }
  await window.Plotly.newPlot(
    copy,
    data,
    { ...layout, width, height, margin },
    { staticPlot: true },
  )
  return copy
}

/** A file cannot reach the page's fonts, and other ones would move and cut its labels. */
export async function fontsInUse() {
  const rules = [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules])
  const faces = rules.filter(
    (rule) =>
      rule instanceof CSSFontFaceRule &&
      /Source (Sans|Code)/.test(rule.cssText) &&
      !/italic/i.test(rule.cssText),
  )
  const embedded = faces.map(async ({ cssText, parentStyleSheet }) => {
    const [whole, url] = cssText.match(/url\("?([^")]+)"?\)/)
    const file = await fetch(new URL(url, parentStyleSheet.href ?? document.baseURI))
    return cssText.replace(whole, `url(data:font/woff2;base64,${base64(await file.arrayBuffer())})`)
  })
  return (await Promise.all(embedded)).join("")
}

function layersOf(picture, fonts) {
  const whole = document.createElementNS("http://www.w3.org/2000/svg", "svg")
  const size = { width: picture.clientWidth, height: picture.clientHeight }
  for (const [name, value] of Object.entries(size)) whole.setAttribute(name, value)
  whole.style.background = colour("paper")
  whole.appendChild(document.createElementNS(whole.namespaceURI, "style")).textContent = fonts
  const layers = [".main-svg", ":scope > svg"].flatMap((kind) => [
    ...picture.querySelectorAll(kind),
  ])
  for (const layer of layers) {
    const copy = whole.appendChild(layer.cloneNode(true))
    const [originals, copies] = [layer, copy].map((svg) => svg.querySelectorAll("*"))
    copy.style.overflow = "visible"
    copy.style.imageRendering = "pixelated" // smoothing draws hairlines around a heatmap's cells
    originals.forEach((original, i) => {
      const style = getComputedStyle(original)
      copies[i].style.removeProperty("font") // the parts of it follow
      for (const name of STYLES) copies[i].style.setProperty(name, style.getPropertyValue(name))
    })
  }
  return new XMLSerializer().serializeToString(whole)
}

export const asPng = async (picture) => pngOf(await asSvg(picture))

/** With a `size`, only so much of its top left corner. */
export async function pngOf(svg, size = null) {
  const image = make("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}` })
  await image.decode()
  const { width, height } = size ?? image
  const canvas = make("canvas", { width: 3 * width, height: 3 * height })
  canvas.getContext("2d").drawImage(image, 0, 0, 3 * image.width, 3 * image.height)
  return new Promise((done) => canvas.toBlob(done))
}

export function asCsv(rows) {
  const cell = (value) => {
    if (typeof value !== "string") return Number.isFinite(value) ? value : ""
    return `"${(/^\s*[=+\-@]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`
  }
  return rows.map((row) => `${row.map(cell).join(",")}\n`).join("")
}
