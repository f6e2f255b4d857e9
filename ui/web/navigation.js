// Every action is a change of the link. Streamlit reruns on `popstate`, so that is how we ask.
// Polls and the steps of a drag are posted instead: Safari allows only 100 changes of the address
// in a short time.
import { address, queryOf, LONGEST } from "./address.js"
import { paramsAfter, withoutOwn } from "./link.js"
import { personal as storedPersonal, setPersonal } from "./storage.js"

/** @typedef {import("./link.js").Params} Params */
/** @typedef {import("./link.js").Action} Action */

export const state = {
  page: "",
  /** @type {Params} */
  params: {},
  /** @type {string[]} */
  sharedKeys: [],
  /** @type {string[]} */
  lasting: [],
  maxBytes: Infinity,
  byItself: false,
  /** @type {"click" | "typing" | "elsewhere"} The last is the Back button, or a teacher's lead. */
  cause: "click",
  keepsNotices: false,
  /** @type {{address: string, code: string, is_teacher: boolean} | null} */
  invitation: null,
}
/** @type {HTMLElement} */
let root
/** @type {(request: object) => void} */
let post
/** @type {{page: string, params: Params | null, isPosted?: boolean} | null} */
let awaited = null // the request whose reply we are waiting for
let latest = null // the reply on screen
let timer
let reveal = null
let requestId = 0
let serial = null // of Streamlit's last reply, which it may hand over more than once
let isStreamlitStale = false // it is still on an earlier page, so a post would go to the wrong one
let needsHistoryEntry = false // a click was posted, so the address does not show it yet

export function connect(element, poster) {
  root = element
  post = poster
}

/** A published site may change an action, since it has only the views that were recorded. */
export const host = { steer: (/** @type {Action} */ action) => action }

export const isBusy = () => awaited !== null

/**
 * @param {Action} wanted
 * @param {boolean} replace whether it is a step on the way, which the Back button should skip
 */
export async function go(wanted, replace = false) {
  const action = host.steer(wanted)
  const { page = state.page, allow, byItself = false, keepsNotices = byItself } = action
  const [from, params, id] = [state.page, paramsAfter(action, state), ++requestId]
  halt()
  root.classList.remove("halted")
  root.dataset.state = "busy"
  Object.assign(state, { page, params, byItself, keepsNotices })
  if (action.shortcut) state.cause = "elsewhere"
  else if (!byItself) state.cause = action.isTyped ? "typing" : "click"
  reveal = action.reveal ?? (replace ? reveal : null)
  awaited = { page, params: null }
  const query = await queryOf(params)
  if (id !== requestId) return
  const isStep = replace && page === from && !isStreamlitStale && !action.shortcut
  const fitsAddress = !allow && query.length <= LONGEST && !isStep
  if (fitsAddress && setAddress(page, query, replace)) {
    needsHistoryEntry = false
    awaited.params = Object.fromEntries(new URLSearchParams(query))
    if (action.shortcut && ((await action.shortcut(awaited.params)) || id !== requestId)) return
    dispatchEvent(new PopStateEvent("popstate"))
  } else if (fitsAddress && page !== from) {
    location.assign(address(page, query))
  } else {
    awaited = { page: (state.page = from), params, isPosted: true }
    needsHistoryEntry ||= !replace
    post({ params, allow })
  }
}

/** False if the browser refuses, as Safari does when a key is held down. */
function setAddress(page, query, replace) {
  const url = address(page, query)
  try {
    if (url.href !== location.href) history[replace ? "replaceState" : "pushState"]({}, "", url)
    return true
  } catch {
    return false
  }
}

/** Whether a reply should be shown. One that a later click has overtaken should not. */
export function accept(reply) {
  if (awaited && !(reply.page === awaited.page && same(reply.asked, awaited.params))) {
    // Streamlit merges a post with the request that overtakes it, and then answers only the post.
    if (reply.wasPosted && awaited.params && !awaited.isPosted) {
      dispatchEvent(new PopStateEvent("popstate"))
    }
    return false
  }
  if (reply.isShortcut && !awaited) return false
  if ((reply.serial === serial && !reply.isShortcut) || !syncPersonal(reply)) return false
  isStreamlitStale = Boolean(reply.isShortcut)
  if (!isStreamlitStale) serial = reply.serial
  awaited = null
  latest = reply
  const { page, sharedKeys, lasting, maxBytes, invitation } = reply
  const params = reply.params ?? reply.asked
  Object.assign(state, { page, sharedKeys, lasting, maxBytes, invitation, params })
  return true
}

/** Take over what the server changed. If its copy was stale, ask again with ours. */
function syncPersonal({ personal, page, asked }) {
  if (!personal) return true
  const stored = storedPersonal()
  if (same(stored, personal.before) || same(stored, personal.items)) {
    setPersonal(personal.items)
    return true
  }
  awaited = { page, params: asked, isPosted: true }
  post({ params: asked, personal: stored })
  return false
}

/**
 * Once a reply is drawn: tidy the address, and take the next step if the server named one.
 * @param {() => boolean} replay makes a click that has waited for this reply, if there is one
 */
export async function settle(reply, replay) {
  const query = reply.params && (await queryOf(reply.params))
  await updateHrefs()
  if (awaited || reply !== latest) return
  const continues = reply.next && !root.classList.contains("halted")
  const isIntermediate =
    (continues && state.byItself) || root.querySelector("input[type=range]:active")
  if (query && query.length <= LONGEST && !isIntermediate) {
    setAddress(reply.page, query, !needsHistoryEntry)
    needsHistoryEntry = false
  }
  root.querySelector(`[data-fold="${reveal}"]`)?.scrollIntoView({ block: "start" })
  halt()
  if (continues) {
    const step = () => go({ ...reply.next, byItself: true }, true)
    timer = setTimeout(step, reply.next.after * 1000)
  } else {
    reveal = null
    if (replay()) return
  }
  root.dataset.state = continues ? "working" : "ready"
}

/** A link that is opened in a new tab, or copied, takes the run along. */
async function updateHrefs() {
  for (const link of root.querySelectorAll("a[data-go]")) {
    const action = JSON.parse(link.getAttribute("data-go"))
    const query = await queryOf(paramsAfter(action, state))
    const { href } = address(action.page ?? state.page, query.length <= LONGEST ? query : "")
    link.setAttribute("href", href)
  }
}

/** In a classroom, a link has to work on the others' laptops, and to let them in. */
export async function sharedLink() {
  const { invite, answers, student, class_files, ...view } = withoutOwn(state.params)
  const query = await queryOf(view)
  if (query.length > LONGEST) return null
  if (!state.invitation) return address(state.page, query).href
  const { address: start, code } = state.invitation
  return `${start}${state.page}?${query}&join=${encodeURIComponent(code)}`
}

export function halt() {
  clearTimeout(timer)
}

addEventListener("popstate", (event) => {
  if (!event.isTrusted) return // ours
  halt()
  const page = location.pathname.split("/").at(-1)
  awaited = { page, params: Object.fromEntries(new URLSearchParams(location.search)) }
  Object.assign(state, { byItself: false, keepsNotices: false, cause: "elsewhere" })
  if (root) root.dataset.state = "busy"
  needsHistoryEntry = false
  requestId++
})

for (const first of ["pointerdown", "keydown"]) {
  addEventListener(
    first,
    () => isStreamlitStale && !awaited && dispatchEvent(new PopStateEvent("popstate")),
    true,
  )
}

export function same(a, b) {
  const names = Object.keys(a)
  return b && names.length === Object.keys(b).length && names.every((name) => a[name] === b[name])
}
