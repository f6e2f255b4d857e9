// What a chart shows, as rows of data and in words: for its table, its CSV and screen readers.

const CSV_COLUMNS = ["series", "x", "y", "value", "note"]

/** `rows` go under `columns`, or under `csvColumns` in a file. `picks` say what a click would set. */
export function dataOf(picture) {
  if (picture.listing) {
    const [columns, ...rows] = picture.listing
    return { columns, csvColumns: columns, rows, picks: [] }
  }
  const { layout } = picture.plot
  const points = pointsOf(picture.plot)
  const [x, y] = ["x", "y"].map((axis) => plain(layout[`${axis}axis`]?.title?.text || "label"))
  return {
    columns: ["series", x, y, "value", "note"],
    csvColumns: CSV_COLUMNS,
    rows: points.map((point) => CSV_COLUMNS.map((name) => point[name] ?? "")),
    picks: picture.dataset.click ? points.map((point) => point.pick) : [],
  }
}

export function summaryOf(chart) {
  if (chart.live) return chart.closest("main").querySelector(".finding").textContent
  const points = pointsOf(chart.plot)
  const sized = points.filter((point) => Number.isFinite(point.size))
  const end = `${points.length.toLocaleString("en")} values in all; Table lists them.`
  if (!sized.length) return end
  const said = (sign) => {
    const { where, series, size } = sized.reduce((a, b) => (sign * (b.size - a.size) > 0 ? b : a))
    return `${rounded(size)} at ${[series, ...where].filter((part) => part !== "").join(", ")}`
  }
  return `The highest is ${said(1)}, and the lowest ${said(-1)}. ${end}`
}

export const rounded = (value) =>
  String(Number.isInteger(value) ? value : Number(value.toPrecision(5))).replace("-", "−")

/** What cannot be hovered is decoration, unless it is a curve. Those that can be picked lead. */
function pointsOf({ _fullData: traces, layout }) {
  const [x, y] = ["x", "y"].map((axis) => namer(layout[`${axis}axis`]))
  const words = traces.find((trace) => trace.mode === "text")?.text
  return traces
    .filter((trace) => trace.hoverinfo !== "skip" || trace.mode?.includes("lines"))
    .sort((a, b) => Number(Boolean(b.customdata)) - Number(Boolean(a.customdata)))
    .flatMap((trace) => {
      if (trace.z) return cells(trace, x, y, words)
      return trace.values ? boxes(trace) : marks(trace, x, y)
    })
}

function cells(trace, nameX, nameY, words) {
  const at = (axis, i) => (trace[`${axis}0`] ?? 0) + i * (trace[`d${axis}`] ?? 1)
  return trace.z.flatMap((row, j) =>
    Array.from(row, (z, i) => {
      const [x, y, kind] = [nameX(at("x", i)), nameY(at("y", j)), trace.text?.[j]?.[i]]
      const note = kind ?? (words && plain(words[j * row.length + i]))
      const pick = trace.customdata?.[j][i]
      return { series: "", x, y, value: z, note, pick, where: [y, x], size: kind ? null : z }
    }),
  )
}

function boxes({ ids, values, customdata }) {
  return ids.map((series, i) => {
    return { series, value: values[i], pick: customdata[i], where: [], size: values[i] }
  })
}

function marks(trace, nameX, nameY) {
  const series = trace._input.name ? plain(trace.name) : ""
  const notes = [trace.hovertext, trace.text].find(Array.isArray)
  const hasSizes = trace.type === "bar" || trace.mode.includes("lines")
  return Array.from(trace.x, (_, i) => {
    const [x, y] = [nameX(trace.x[i]), nameY(trace.y[i])]
    const [size, place] = trace.orientation === "h" ? [x, y] : [y, x]
    const [note, pick] = [notes && plain(notes[i]), trace.customdata?.[i]]
    return { series, x, y, note, pick, where: [place], size: hasSizes ? size : null }
  })
}

/**
 * A place on an axis goes by its label, if it has one.
 * @param {{tickvals?: number[], ticktext?: string[]}} axis
 */
function namer({ tickvals, ticktext } = {}) {
  const labels = new Map(ticktext?.map((text, i) => [tickvals[i], plain(text)]))
  return (at) => labels.get(at) || at
}

/** Plotly's labels hold its own markup, and users' text only in escaped form (viz/theme.py). */
function plain(text) {
  const entities = { "&lt;": "<", "&gt;": ">", "&#35;": "#", "&amp;": "&" }
  return text
    .replaceAll("<br>", " ")
    .replace(/<[^>]*>/g, "")
    .replace(/&(lt|gt|#35|amp);/g, (entity) => entities[entity])
}
