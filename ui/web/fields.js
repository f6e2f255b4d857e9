// Text fields, sliders, menus and files: how what they hold gets into the link.
import { base64 } from "./address.js"
import { preview } from "./charts.js"
import { toast } from "./dom.js"
import { go, isBusy, state } from "./navigation.js"
import { numberIn } from "./numbers.js"

const TEXTS = "input[type=text], textarea"
const GROWS_BY_ITSELF = CSS.supports("field-sizing", "content")
/** @type {HTMLElement} */
let root

/** @param {HTMLElement} element */
export function listenToFields(element) {
  root = element
  root.addEventListener("input", onInput)
  root.addEventListener("focusin", ({ target }) => growToFit(target))
  root.addEventListener("change", onChange)
  root.addEventListener("submit", (event) => {
    event.preventDefault()
    submit(event.target)
  })
  addEventListener("pointerup", () => {
    for (const slider of sliders()) slider.held = false
  })
}

/**
 * After each reply, fields say what the figures use, unless their text is unsent. A refused number
 * is quoted by its message. A refused text may be long, so it stays, marked as not in use.
 */
export function refreshFields() {
  const wasRefused = root.querySelector("main .message [role=alert]")
  for (const box of root.querySelectorAll(TEXTS)) {
    const value = box.getAttribute("value") ?? ""
    const isKept = box.wasSent && wasRefused && !box.dataset.number
    if (!box.isUnsent && !isKept && box.value !== value) box.value = value
    box.ariaInvalid = isKept && !box.isUnsent && box.value && box.value !== value ? "true" : null
    if (!state.byItself && !wasRefused) box.wasSent = false
    growToFit(box)
  }
  sliders().forEach(showValue)
}

const sliders = () => root.querySelectorAll("input[type=range]")

export function closeMenus(except = null) {
  for (const menu of root.querySelectorAll("details[open]")) menu.open = menu === except
}

/** The editor is about to vanish, so the focus goes back to the button that opened it. */
export function stopEditing() {
  const hadFocus = document.activeElement.closest(".editing .editor")
  root.classList.remove("editing")
  if (hadFocus) root.querySelector("[data-keys=e]").focus({ preventScroll: true })
}

/** A button that is pressed while a new prompt stands in the open editor acts on that prompt. */
export function commitEditor() {
  const box = root.querySelector(".editor textarea")
  if (box?.isUnsent && box.offsetParent) submit(box.form)
}

function onInput({ target }) {
  if (target.matches(TEXTS)) {
    target.isUnsent = true
    growToFit(target)
  }
  if (target.type !== "range") return
  target.held = true
  showValue(target)
  preview(root, { [target.name]: Number(target.value) })
  if ("eager" in target.dataset && !isBusy()) commit(target, target.value, true)
}

async function onChange({ target }) {
  if (!target.name || target.form) return
  target.held = false
  if (target.type !== "file") return commit(target, target.value)
  const files = [...target.files]
  const size = files.reduce((sum, file) => sum + file.size, 0)
  const limit = Number(target.dataset.most ?? state.maxBytes)
  if (files.length && fits(size, files.length > 1 ? "The selection" : files[0].name, limit)) {
    const mostPacked = Number(target.dataset.packed ?? 0)
    const contents = await Promise.all(
      files.map((x) => (mostPacked ? gzipped(x) : x.arrayBuffer())),
    )
    if (!mostPacked || fits(contents[0].byteLength, `Packed, ${files[0].name}`, mostPacked)) {
      go({ params: { [target.name]: contents.map(base64).join(",") } })
    }
  }
  target.value = ""
}

/** @param {File} file */
function gzipped(file) {
  if (/\.gz$/i.test(file.name)) return file.arrayBuffer()
  return new Response(file.stream().pipeThrough(new CompressionStream("gzip"))).arrayBuffer()
}

function submit(form) {
  if (form.matches(".several")) {
    const ticked = new FormData(form).getAll("given").join("")
    return ticked && commit(form.querySelector("input"), ticked, false, form)
  }
  const box = form.querySelector("textarea")
  if (!commit(box, box.value, false, form)) return
  stopEditing()
  if ("clears" in form.dataset) box.value = ""
  else box.blur()
}

function commit(control, value, replace = false, owner = control) {
  if (!fits(new Blob([value]).size, "This text")) return false
  const action = JSON.parse(owner.dataset.also ?? '{"params": {}}')
  action.params[control.name] = asShown(control, value)
  const earlier = control.type === "text" && state.params[control.name]
  if (earlier) action.params.was = `${control.name}=${earlier}` // it returns if this is refused
  if (control.closest(".consent")) action.allow = value
  Object.assign(control, { isUnsent: false, wasSent: true })
  closeMenus()
  go({ ...action, isTyped: control.matches(TEXTS) }, replace)
  return true
}

/** In a link, a share of 1 is the whole. Typed into a field that shows 10%, it is 1%. */
const asShown = (control, value) =>
  control.dataset.number === "share" && numberIn(value) === 1 ? "1%" : value

function fits(size, what, limit = state.maxBytes) {
  const [bytes, most, mb] = [size, limit, limit / 2 ** 20].map((n) => n.toLocaleString("en"))
  if (size > limit) toast(`${what} is ${bytes} bytes; the limit is ${mb} MB (${most} bytes).`)
  return size <= limit
}

/** Some browsers lack `field-sizing`. There, a box that starts with one row grows by this. */
function growToFit(box) {
  if (GROWS_BY_ITSELF || !box.matches("textarea[rows='1'], .turn textarea")) return
  box.style.height = ""
  if (box.scrollHeight > box.clientHeight) box.style.height = `${box.scrollHeight + 2}px`
}

export function showValue(slider) {
  const [value, low, high] = [slider.value, slider.min, slider.max].map(Number)
  const exact = slider.held ? value : Number(slider.getAttribute("value")) // may lie between steps
  const word = slider.words[exact]
  const onStep = exact === value && slider.step < 1
  const box = slider.closest(".slider")
  box.querySelector("output").textContent = word ?? (onStep ? exact.toFixed(2) : exact)
  box.classList.toggle("off", word === "off")
  box.style.setProperty("--filled", `${(100 * (value - low)) / (high - low || 1)}%`)
}
