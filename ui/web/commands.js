// What the browser does by itself when a button says `data-do`.
import { drawCharts } from "./charts.js"
import { make, toast } from "./dom.js"
import { halt, sharedLink } from "./navigation.js"
import { bringBack, forgetReplaced } from "./replaced_text.js"
import { save } from "./saving.js"
import { saveView } from "./saving_view.js"
import { play, record } from "./sound.js"
import { local } from "./storage.js"
import { toggleTheme } from "./theme.js"

export const NO_LETTERS = "tokenwalk-no-letter-keys"
export const NO_GUIDES = "tokenwalk-no-guides"

/** @type {Record<string, (root: HTMLElement, data: DOMStringMap) => unknown>} */
const COMMANDS = {
  edit(root) {
    root.classList.add("editing")
    const box = root.querySelector(".editor textarea")
    box.select()
    box.focus()
  },
  theme(root) {
    toggleTheme()
    drawCharts(root)
  },
  letters() {
    toast(`The letter and punctuation keys are now ${toggleStored(NO_LETTERS) ? "off" : "on"}.`)
  },
  guides(root) {
    const areOff = root.classList.toggle("no-guides")
    setStored(NO_GUIDES, areOff)
    root.querySelector(areOff ? ".show-guide" : ".guide-card .onward")?.focus()
    drawCharts(root)
  },
  onward: (root) => root.querySelector("footer .next a").click(),
  halt(root) {
    halt()
    root.classList.add("halted")
    root.dataset.state = "ready"
  },
  async share(root) {
    const link = await sharedLink()
    if (link) copy(root, link, "A link to this view")
    else toast("This run is too long for a link. Save it as a file, under Export.")
  },
  play: (_, { sound }) => play(sound),
  record,
  saveView,
  bringBack,
  forgetReplaced,
  copy: (root, { text }) => copy(root, text, "The step"),
  save: (_, { name, text }) => save(name, text, "application/json"),
}

/** @type {(root: HTMLElement, data: DOMStringMap) => unknown} */
export const runCommand = (root, data) => COMMANDS[data.do](root, data)

function setStored(name, isSet) {
  local.set(name, isSet ? "1" : null)
  return isSet
}

const toggleStored = (name) => setStored(name, !local.get(name))

/** The clipboard API needs HTTPS, which a classroom address does not have. */
function copy(root, value, what) {
  const focused = /** @type {HTMLElement} */ (document.activeElement)
  const box = root.appendChild(make("textarea", { value }))
  box.select()
  const copied = document.execCommand("copy")
  box.remove()
  focused?.focus({ preventScroll: true })
  toast(copied ? `${what} has been copied.` : "This browser does not allow copying.")
}
