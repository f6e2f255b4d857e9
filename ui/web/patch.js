// Turns the server's tree into elements, changing only what differs from the last tree.
// A node is a string or [tag, attributes, children]. No text is ever parsed as markup.
import { discardCharts } from "./charts.js"
import { drawTable } from "./table.js"

const NAMESPACES = { svg: "http://www.w3.org/2000/svg", math: "http://www.w3.org/1998/Math/MathML" }
const PAYLOADS = new Set(["figure", "listing", "live", "table", "words"]) // data for code, not attributes
const FILLED_HERE = new Set(["diagram", "live"]) // with children that the server knows nothing of

export function patch(parent, element, before, node) {
  if (!element || !sameKind(before, node)) {
    const fresh = create(parent, node)
    if (element) remove(element, fresh)
    else parent.append(fresh)
  } else if (typeof node === "string") {
    if (node !== before) element.data = node
  } else {
    update(element, before, node)
  }
}

function sameKind(a, b) {
  if (typeof a === "string" || typeof b === "string") return typeof a === typeof b
  const kind = ([tag, { key, name, ...rest }]) =>
    [tag, key, name, "table" in rest, FILLED_HERE.has(rest.class) && rest.class].join()
  return kind(a) === kind(b)
}

function create(parent, node) {
  if (typeof node === "string") return document.createTextNode(node)
  const element = document.createElementNS(NAMESPACES[node[0]] ?? parent.namespaceURI, node[0])
  update(element, [node[0], {}, []], node)
  return element
}

function update(element, [, had, oldChildren], [, has, children]) {
  for (const name in had) {
    if (name in has) continue
    element.removeAttribute(name)
    if (PAYLOADS.has(name)) element[name] = undefined
  }
  for (const [name, value] of Object.entries(has)) {
    if (PAYLOADS.has(name)) element[name] = value
    else if (value !== had[name] && name !== "key") {
      element.setAttribute(name, value === true ? "" : value)
    }
  }
  const elements = [...element.childNodes].slice(0, oldChildren.length)
  children.forEach((child, i) => patch(element, elements[i], oldChildren[i], child))
  elements.slice(children.length).forEach((extra) => remove(extra))
  // What someone is typing stays until the server has something else to say.
  const isControl = element.matches("input, textarea, select")
  const overrules = has.value !== had.value || element.matches("select, [type=range]")
  const isInUse = element.held || (element.isUnsent && element === document.activeElement)
  if (isControl && "value" in has && overrules && !isInUse) {
    Object.assign(element, { value: has.value, isUnsent: false })
  }
  if (has.table && has.table.csv !== had.table?.csv) drawTable(element, has.table)
}

function remove(element, ...replacement) {
  if (element instanceof Element) discardCharts(element)
  element.replaceWith(...replacement)
}
