// Follow me: the teacher's tab sends its view, and a student's tab goes there until they leave.
import { find } from "./dom.js"
import { ownParams, withoutOwn } from "./link.js"
import { go, isBusy, same, state } from "./navigation.js"
import { send } from "./room_socket.js"
import { personal, session } from "./storage.js"

const STORED = "tokenwalk-following"
const BETWEEN_MOVES = 300 // milliseconds, so that a drag does not send the class every step
const NOT_A_MOVE = ["card", "open", "present"] // a student may read on without leaving

/**
 * @typedef {{page: string, params: Record<string, string>}} View
 * @typedef {object} Memory What a tab remembers across a reload.
 * @property {string} [leads] the lead that this teacher's tab started
 * @property {string} [follows] the lead that this student follows
 * @property {string} [left] the lead that they have left
 * @property {View} [landed] the last view that they were brought to
 * @property {View} [own] the view that they were taken away from
 */
/** @type {Memory} */
const memory = JSON.parse(session.get(STORED) ?? "{}")
/** @type {(View & {id: string}) | null} */
let lead = null
let last = "" // the view that was last sent, or last gone to
let resting = null
/** @type {(reply: object) => Promise<void>} puts a reply on screen */
let show

export function showWith(shower) {
  show = shower
}

const remember = (changes) => session.set(STORED, JSON.stringify(Object.assign(memory, changes)))
/** @returns {View} */
export const here = () => ({ page: state.page, params: withoutOwn(state.params) })
export const isLeading = () => lead !== null && lead.id === memory.leads
export const isFollowing = () => lead !== null && lead.id === memory.follows
export const hasOwnView = () => Boolean(memory.own) && differ(memory.own, here())

/** @param {(View & {id: string}) | null} news */
export function onLead(news) {
  lead = news
  if (state.invitation.is_teacher) return sendView()
  if (!lead && memory.follows) remember({ follows: null })
  if (lead && ![memory.follows, memory.left].includes(lead.id)) follow(true)
  else catchUp()
}

/** After each screen. A student who has changed the view has left to explore. */
export function onView() {
  if (state.invitation.is_teacher) return sendView()
  if (memory.follows && state.byItself) remember({ landed: here() })
  else if (memory.follows && memory.landed && differ(memory.landed, here())) explore()
  catchUp()
}

export async function startLeading() {
  const id = Math.random().toString(36).slice(2)
  remember({ leads: id })
  last = JSON.stringify(here())
  await send({ do: "lead", lead: id, ...here() })
}

/** After the connection was lost, the room may have missed a move. */
export function sendViewAgain() {
  if (state.invitation.is_teacher) last = ""
}

function sendView() {
  const view = JSON.stringify(here())
  if (!isLeading() || resting || isBusy() || view === last) return
  last = view
  send({ do: "move", lead: lead.id, ...here() }, true)
  resting = setTimeout(() => {
    resting = null
    sendView()
  }, BETWEEN_MOVES)
}

export function follow(isCalled = false) {
  if (isCalled && isTyping()) return remember({ left: lead.id })
  // A look around the teacher's run does not take the place of a run of the student's own.
  const isWork = !memory.own || !memory.landed || runOf(memory.landed) !== runOf(here())
  const wasMoved = memory.landed && !differ(memory.landed, here())
  if (isWork && !wasMoved && differ(here(), lead))
    remember({ own: { ...here(), params: ownParams(state.params) } })
  remember({ follows: lead.id, left: null, landed: here() })
  goToTeacher(false) // the Back button leads to where they were
}

export function explore() {
  remember({ left: memory.follows ?? lead?.id, follows: null })
}

export function backToOwnView() {
  const { own } = memory
  explore()
  remember({ own: null, landed: null })
  go(exactly(own))
}

function catchUp() {
  const isOnOwnWay = isBusy() && !state.byItself
  if (!isFollowing() || isOnOwnWay || JSON.stringify(lead) === last) return
  if (isTyping()) explore()
  else goToTeacher(true)
}

function goToTeacher(replace) {
  last = JSON.stringify(lead)
  const view = lead
  const shortcut = (asked) => showShared(view, asked)
  go({ ...exactly(view), byItself: true, keepsNotices: false, shortcut }, replace)
}

/** The server renders the teacher's view once for all (ui/host/lead_screen.py), where it can. */
async function showShared(view, asked) {
  if (asked.present || (asked.language ?? "en") !== "en") return false
  const before = personal()
  const post = { method: "POST", body: JSON.stringify(before) }
  const own = view.params.lesson ? await fetchLead(view, "", post) : { layout: "" }
  const reply = own && (await fetchLead(view, own.layout))
  if (!reply || !same(before, personal())) return false
  if (own.card) Object.assign(find(reply.screen, "own-card"), own.card)
  if (own.personal) reply.personal = { before, items: own.personal }
  await show({ ...reply, asked, invitation: state.invitation, isShortcut: true })
  return true
}

/** Null if the server cannot share this view, or the teacher has moved on. */
async function fetchLead(view, layout, options = {}) {
  const address = new URL(`tokenwalk-lead${layout && `?layout=${layout}`}`, document.baseURI)
  const reply = await fetch(address, options)
    .then((response) => response.json())
    .catch(() => null)
  return reply?.page === view.page && same(reply.asked, view.params) ? reply : null
}

/** @param {View} view */
function exactly({ page, params }) {
  const cleared = Object.fromEntries(state.sharedKeys.map((name) => [name, null]))
  const { present = null, language = null } = state.params
  return { page, params: { ...cleared, ...params, present, language }, fresh: true }
}

/** Text that has not been sent would be lost with the view. */
function isTyping() {
  const boxes = document.querySelectorAll("input[type=text], textarea")
  return [...boxes].some((x) => x.isUnsent && x.value && x.offsetParent && x.closest(".screen"))
}

/** @type {(a: View, b: View) => boolean} */
function differ(a, b) {
  const names = Object.keys({ ...a.params, ...b.params }).filter((x) => !NOT_A_MOVE.includes(x))
  return a.page !== b.page || names.some((name) => a.params[name] !== b.params[name])
}

/** @param {View} view */
function runOf({ params }) {
  const names = state.sharedKeys.filter((x) => !/^(token|layer|head|present|lesson.*)$/.test(x))
  return JSON.stringify(names.map((name) => params[name]))
}
