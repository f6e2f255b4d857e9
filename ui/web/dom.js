// Small helpers for elements, and for the trees that the server sends.

/** The first node in a tree that has exactly this class. */
export function find(node, kind) {
  if (typeof node === "string") return undefined
  if (node[1].class === kind) return node
  for (const child of node[2]) {
    const found = find(child, kind)
    if (found) return found
  }
}

/** @returns {any} */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties)
  element.append(...children)
  return element
}

/** A note at the foot of the screen, for what the browser has to say by itself. */
export function toast(text) {
  document.querySelector(".toast")?.remove()
  const note = make("div", { className: "toast", role: "alert" }, text)
  document.querySelector(".tokenwalk").append(note)
  setTimeout(() => note.remove(), 6000)
}
