// After each reply, bring into view what the visitor needs to see.
import { state } from "./navigation.js"

const MARGIN = 14 // pixels around the part that a card explains
const edges = (item) => item.getBoundingClientRect()
let shownPage = null
let shownStep = ""
let firstCard = "" // of this page, for as long as the visitor has not moved on from it
/** @type {Set<string>} */
let shownMessages = new Set()

/** @type {(root: HTMLElement, page: string) => void} */
export function bringIntoView(root, page) {
  if (page !== shownPage) root.firstElementChild.scrollTop = 0 // on a phone, the screen scrolls
  shownPage = page
  root.querySelectorAll("[data-centre]").forEach(centre)
  for (const item of root.querySelectorAll("[data-focus]")) {
    if (!item.offered) item.focus({ preventScroll: true })
    item.offered = true
  }
  showCardTarget(root)
  const messages = [...root.querySelectorAll("main .message [role=alert]")]
  const news = messages.find((message) => !shownMessages.has(message.textContent))
  news?.parentElement.scrollIntoView({ block: "nearest" })
  shownMessages = new Set(messages.map((message) => message.textContent))
}

/** On a phone, each card of a guide or lesson scrolls the part that it explains to above itself. */
export function showCardTarget(root) {
  const card = root.querySelector(".stage-row > :is(.guide-card, .lesson:not(.asking))")
  if (!card?.offsetParent || getComputedStyle(card).position !== "sticky") {
    shownStep = ""
    return
  }
  const [target] = [...root.querySelectorAll(`[data-part~="${CSS.escape(card.dataset.target)}"]`)]
    .filter((part) => part.getClientRects().length)
    .sort((one, other) => edges(one).top - edges(other).top)
  const counter = card.querySelector(".counter").textContent
  const { view = "", step: stage = "" } = state.params
  const isDone = Boolean(card.querySelector(".then"))
  const isDrawn = Boolean(target && root.querySelector(".picture .main-svg")) // either may be late
  const shownCard = [shownPage, counter, view, stage, isDone].join()
  const step = [shownCard, Boolean(target), isDrawn].join()
  if (step === shownStep) return
  if (!shownStep.startsWith(`${shownPage},`)) firstCard = shownCard
  else if (shownCard !== firstCard) firstCard = ""
  // A visitor who has just come to a page should see its title too, where there is room.
  const keepsTitle = firstCard && card.matches(".guide-card")
  shownStep = step
  const screen = root.firstElementChild
  const roomAbove = (item) => edges(item).top - edges(screen).top - MARGIN
  const row = card.parentElement
  const hidden = Math.max(0, edges(card).bottom - edges(root.querySelector("footer")).top)
  screen.scrollTop += keepsTitle ? hidden : roomAbove(row)
  if (!target) return
  const covered = Math.max(0, edges(target).bottom + MARGIN - edges(card).top)
  screen.scrollTop += Math.min(covered, roomAbove(target))
}

/** Scroll an item into its own scrolling box, and nothing else. */
function centre(item) {
  const box = item.closest(".scrolling, .tokens, nav")
  if (!box) return
  const [inner, outer] = [item, box].map(edges)
  const scale = outer.width / box.offsetWidth
  if (inner.left < outer.left || inner.right > outer.right) {
    box.scrollLeft += (inner.x + inner.width / 2 - outer.x - outer.width / 2) / scale
  }
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    box.scrollTop += (inner.y + inner.height / 2 - outer.y - outer.height / 2) / scale
  }
}
