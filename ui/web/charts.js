// Draws Plotly figures: those that the server sends, and live ones that a module here computes.
import { moveBars } from "./drawing.js"
import { hideWhatDoesNotFit } from "./legibility.js"
import { summaryOf } from "./points.js"
import { recoloured } from "./theme.js"
import { choose, toolbar } from "./toolbar.js"

const CONFIG = {
  displayModeBar: false,
  showSendToCloud: false,
  typesetMath: false,
  showTips: false,
}
const TOOLBAR = 26 // pixels below the data, so that a chart's buttons cover none of it
const modules = {}
let Plotly = null

let loaded = null

/** Plotly is most of a first visit's download, so it waits for a chart or for a first action. */
export function loadPlotly() {
  loaded ??= load().catch(() => (loaded = null)) // the server was away, so the next screen asks again
  return loaded
}

function load() {
  if (window.reportsPlotly) return Promise.resolve((Plotly = window.reportsPlotly))
  const script = Object.assign(document.createElement("script"), {
    src: new URL("plotly.min.js", import.meta.url),
  })
  const read = new Promise((done, failed) => {
    script.onload = () => done((Plotly = window.Plotly))
    script.onerror = failed
  })
  document.head.append(script)
  const fonts = ['14px "Source Sans"', '14px "Source Code Pro"']
  return Promise.all([read, ...fonts.map((font) => document.fonts.load(font))])
}

const resized = new ResizeObserver((entries) =>
  entries.forEach(({ target }) => draw(/** @type {Chart} */ (target))),
)

/** @param {HTMLElement} root */
export async function drawCharts(root) {
  const charts = [...root.querySelectorAll("figure.chart")]
  for (const diagram of root.querySelectorAll(".diagram")) {
    if (!diagram.querySelector(".savers")) diagram.append(toolbar(diagram))
  }
  if (charts.length) await loadPlotly()
  for (const { live } of charts) if (live) modules[live.kind] ??= await import(`./${live.kind}.js`)
  const held = root.querySelectorAll("input[type=range]")
  const dragged = [...held].filter((s) => s.held).map((s) => [s.name, Number(s.value)])
  await Promise.all(charts.map((chart) => draw(chart, Object.fromEntries(dragged))))
}

/**
 * Redraw the live charts with a slider's value that has not reached the server.
 * @type {(root: HTMLElement, values: Record<string, number>) => void}
 */
export function preview(root, values) {
  for (const chart of root.querySelectorAll("figure.chart"))
    if (chart.live) draw(chart, values, true)
}

export function discardCharts(element) {
  for (const chart of [element, ...element.querySelectorAll("figure.chart")]) {
    if (!chart.plot) continue
    resized.unobserve(chart)
    Plotly.purge(chart.plot)
  }
}

/** @param {Chart} chart */
function draw(chart, dragged = {}, isPreview = false) {
  if (!isPreview) chart.size = [chart.clientWidth, chart.clientHeight] // asking forces a layout
  const [[width, height], live] = [chart.size ?? [], chart.live]
  if (!Plotly || !width || !height || (live && !modules[live.kind])) return
  if (!live) return drawFromServer(chart, { width, height })
  const settings = { ...live.values, ...dragged }
  const { data, layout } = modules[live.kind].figure(live, settings, chart, { width, height })
  if (isPreview && chart.plot && moveBars(chart.plot, data)) return
  const config = { ...CONFIG, staticPlot: true }
  const done = Plotly.react(plotOf(chart), data, { ...layout, width, height }, config)
  if (!isPreview) chart.ariaDescription = summaryOf(chart)
  return done
}

/** Always afresh: a figure that Plotly updates can keep parts of the last one, or lose labels. */
async function drawFromServer(chart, size) {
  const json = recoloured(chart.figure)
  const wanted = `${size.width} ${size.height} ${json}`
  if (chart.drawn === wanted) return chart.drawing
  chart.drawn = wanted
  const { data, layout } = JSON.parse(json)
  const fillsItsBox = layout.margin?.b === 0
  if (!fillsItsBox)
    layout.margin = { ...layout.margin, b: Math.max(TOOLBAR, layout.margin?.b ?? 0) }
  chart.dataset.toolbar = fillsItsBox ? "below" : "inside"
  const plot = plotOf(chart)
  const clicked = ({ points }) => {
    choose(chart, points[0].customdata)
    return false // or a treemap would zoom
  }
  const drawn = Plotly.newPlot(plot, data, { ...layout, ...size }, CONFIG)
  chart.drawing = drawn.then(() => plot._fullLayout && hideWhatDoesNotFit(plot))
  plot.on("plotly_click", clicked)
  plot.on("plotly_treemapclick", clicked)
  chart.ariaDescription = summaryOf(chart)
  return chart.drawing
}

function plotOf(chart) {
  if (!chart.plot) {
    chart.plot = chart.appendChild(document.createElement("div"))
    chart.plot.ariaHidden = true // its ticks mean nothing when read out; the description does
    chart.append(toolbar(chart))
    resized.observe(chart)
  }
  return chart.plot
}
