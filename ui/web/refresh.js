// A view marked `data-refresh` shows something that changes without a click, such as a file that
// is being edited. It is asked for again while it can be seen and nothing else is under way.
import { go } from "./navigation.js"

const PAUSE = 500 // milliseconds

/** @param {HTMLElement} root */
export function keepFresh(root) {
  setInterval(() => {
    const isIdle = root.dataset.state === "ready" && !document.hidden
    if (isIdle && root.querySelector("[data-refresh]")) go({ byItself: true }, true)
  }, PAUSE)
}
