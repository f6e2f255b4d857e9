// The keyboard. An element with `data-keys` is clicked by any of those keys.
import { NO_LETTERS } from "./commands.js"
import { closeMenus, stopEditing } from "./fields.js"
import { local } from "./storage.js"

const UNUSABLE =
  ":disabled, .presenting > header *, .screen:not(.presenting) .present, .no-guides .guide-card *, .screen[inert] *, .room [inert] *"
const COMPOSING = 229 // the key code of the Enter that ends an input method's composition in Safari

/** @param {HTMLElement} root */
export function listenToKeys(root) {
  addEventListener("keydown", (event) => onKey(root, event), true)
  for (const kind of ["keydown", "keyup"]) {
    addEventListener(kind, (event) => event.stopPropagation(), true) // Streamlit has shortcuts too
  }
}

/** On many keyboards a bracket needs AltGr, which reads as Ctrl and Alt, or the Option key. */
function isShortcutOfTheBrowser({ key, ctrlKey, altKey, metaKey }) {
  const typesBracket = altKey && ["[", "]"].includes(key)
  return metaKey || ((ctrlKey || altKey) && !typesBracket)
}

function onKey(root, event) {
  const { target, key } = event
  if (isShortcutOfTheBrowser(event) || event.isComposing || event.keyCode === COMPOSING) return
  if (!key || target.closest("dialog")) return
  if (key === "Escape") {
    const isClosing = root.matches(".editing") || root.querySelector("details[open]")
    stopEditing()
    target.closest("details[open]")?.querySelector("summary").focus()
    closeMenus()
    if (target.matches("input, textarea, select")) target.blur()
    if (isClosing) return
  }
  if (key === "Enter" && !event.shiftKey && target.matches("form textarea")) {
    event.preventDefault()
    return target.form.requestSubmit()
  }
  const isClicker = key.startsWith("Page") && target.matches(".lesson textarea, [type=range]")
  if (target.matches("input, textarea, select") && !isClicker) return
  if (target.matches(".scrolling, pre") && /^(Arrow|Page)/.test(key)) return
  const pressed = ["Enter", " "].includes(key) && target.matches("[role=button]")
  if (key.length === 1 && !pressed && local.get(NO_LETTERS)) return
  const name = key.length === 1 ? key.toLowerCase() : key
  const bound = [...root.querySelectorAll(`[data-keys]:not(${UNUSABLE})`)]
  const control = pressed
    ? target
    : bound.find((each) => each.dataset.keys.split(" ").includes(name))
  if (!control) return
  event.preventDefault()
  control.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }))
}
