// A table from ui/tables.py: a click on a column sorts by it.
import { make } from "./dom.js"
import { save } from "./saving.js"

export function drawTable(element, table, column = null, sign = 1) {
  const order = table.values.map((_, row) => row)
  if (column !== null) {
    const value = (row) => table.values[row][column] ?? -Infinity
    order.sort((a, b) => sign * ((value(a) > value(b)) - (value(a) < value(b))))
  }
  const kind = (i) => (table.values.some((row) => typeof row[i] === "number") ? "number" : "")
  const kinds = table.columns.map((_, i) => kind(i))
  const headings = table.columns.map((name, i) => {
    const onclick = () => {
      drawTable(element, table, i, i === column ? -sign : 1)
      element.querySelectorAll("th button")[i].focus()
    }
    const ariaSort = i !== column ? "none" : sign > 0 ? "ascending" : "descending"
    return make("th", { className: kinds[i], ariaSort }, make("button", { onclick }, name))
  })
  const cell = (text, i) => make("td", { className: kinds[i] }, text)
  const rows = order.map((row) => make("tr", {}, ...table.texts[row].map(cell)))
  const grid = make("table", {}, make("thead", {}, make("tr", {}, ...headings)))
  grid.append(make("tbody", {}, ...rows))
  element.replaceChildren(
    make(
      "div",
      { className: "scrolling", tabIndex: 0, role: "group", ariaLabel: table.name },
      grid,
    ),
    make(
      "button",
      { className: "pill", onclick: () => save(`${table.name}.csv`, table.csv, "text/csv") },
      "Download CSV",
    ),
  )
}
