// A class's strip, votes and panels. The room draws them (ui/classroom/views); this shows them.
import { make } from "./dom.js"
import { patch } from "./patch.js"
import * as following from "./following.js"
import { go, isBusy, state } from "./navigation.js"
import { connect, isOpen, join, send } from "./room_socket.js"
import * as work from "./room_work.js"
import { personal, setPersonal } from "./storage.js"

const LESSON = ["lesson", "lesson_step", "lesson_text"]
const room = make("div", { className: "room" })
/** @type {HTMLElement} */
let root
let latest = null // the last message from the room
let panel = ""
let hiddenVote = null
let isRestoring = false // the room may be about to give this browser its name and answers back
const done = { report: "", invite: "", answer: "", incoming: "", marks: null } // need no repeat

/** What a button does in this tab. Any other request goes to the room. */
const COMMANDS = {
  lead: following.startLeading,
  follow: () => following.follow(),
  explore: following.explore,
  "own view": following.backToOwnView,
  "hide vote": () => (hiddenVote = latest.vote),
  "show vote": () => ([hiddenVote, panel] = [null, ""]),
  panel: (request) => (panel = request.panel),
  marks(request) {
    panel = ""
    hiddenVote = latest.vote
    const params = { open: "marking", lesson_step: null, marked_class: request.room ?? null }
    go({ page: "lessons", params, fresh: true, reveal: "marking" })
  },
  join: (request) => join(request.join),
  async ask(request) {
    if (await send({ ...request, params: state.params })) panel = ""
  },
  async "hand in"(request) {
    report()
    if (!(await send(request)) && !personal().student) room.querySelector("[name=student]").focus()
  },
}

/** Called with each screen of a class. */
export function onScreen(element, reply, show) {
  following.showWith(show)
  if (!root) start(element)
  if (reply.params) following.onView()
  update()
}

function start(element) {
  root = element
  root.append(room)
  room.addEventListener("click", ({ target }) => {
    const button = target.closest("button[data-room]")
    const warning = button?.dataset.confirm
    if (button && (!warning || confirm(warning))) act(JSON.parse(button.dataset.room))
  })
  room.addEventListener("submit", onSubmit)
  room.addEventListener("change", ({ target }) => target.name === "student" && rename(target))
  work.listenToRestores(() => {
    if (state.page === "lessons" || state.params.lesson) drawPageAgain()
    update()
  })
  connect(onState, (status) => {
    room.classList.toggle("lost", status !== "open")
    room.classList.toggle("shut-out", status === "shut-out")
    if (status === "open") sendEverythingAgain()
    update()
  })
}

async function sendEverythingAgain() {
  Object.assign(done, { report: "", invite: "" })
  following.sendViewAgain()
  isRestoring = true
  await work.save()
  isRestoring = false
  update()
}

function onState(message) {
  if (latest?.isPaused && !message.isPaused) sendEverythingAgain()
  const before = room.querySelector(".room-card")
  patch(room, room.firstChild, latest?.screen, message.screen)
  latest = message
  if (!latest.isPaused) following.onLead(latest.lead)
  update()
  const card = room.querySelector(".room-card")
  if (card && card !== before) {
    card.tabIndex = -1
    const start = card.querySelector("[name=question]") ?? card
    start.focus({ preventScroll: true })
  }
}

async function act(request) {
  const result = (COMMANDS[request.do] ?? send)(request)
  update()
  await result
  update()
}

function onSubmit(event) {
  event.preventDefault()
  event.stopPropagation() // the pages' forms change the link, and these do not
  const form = event.target
  if (!form.dataset.room) return form.elements.student.blur()
  const typed = new FormData(form)
  const choices = { ...typed.getAll("choice") }
  act({ ...JSON.parse(form.dataset.room), ...Object.fromEntries(typed), choices })
}

/** It is the same name that goes into an answers file. */
function rename(box) {
  const { student, ...rest } = personal()
  const name = box.value.trim()
  setPersonal(name ? { ...rest, student: name } : rest)
  if (state.page === "lessons") drawPageAgain()
  update()
}

const drawPageAgain = () => go({ byItself: true }, true)

/** Bring the tab and the room into step, after a change in either. */
function update() {
  const states = {
    following: following.isFollowing(),
    leading: following.isLeading(),
    "has-own-view": following.hasOwnView(),
    "vote-hidden": Boolean(latest?.vote) && hiddenVote === latest.vote,
  }
  for (const [name, isOn] of Object.entries(states)) room.classList.toggle(name, isOn)
  const card = room.querySelector(".room-card")
  const isHidden = card?.matches(".vote") && (states["vote-hidden"] || !isOpen())
  card?.toggleAttribute("inert", Boolean(isHidden))
  root.querySelector(".screen").toggleAttribute("inert", Boolean(card) && !isHidden)
  if (!isOpen() || !latest) return
  if (!isRestoring) report()
  if (latest.isPaused) return
  if (isNew("incoming", latest.incoming) && latest.incoming) work.save()
  else work.saveSoon()
  if (isBusy()) return
  invite()
  answerTheLesson()
  refreshMarks()
}

function report() {
  const isProgress = (entry) => !entry[0].startsWith("file-")
  const request = {
    do: "report",
    params: Object.fromEntries(LESSON.map((name) => [name, state.params[name]])),
    personal: Object.fromEntries(Object.entries(work.ownWork()).filter(isProgress)),
    following: following.isFollowing(),
    panel,
  }
  if (isNew("report", request)) send(request, true)
}

/** While the teacher shows the invitation, its view is the room's. */
function invite() {
  const view = root.querySelector(".invitation") && following.here()
  if (!isNew("invite", view) || !view) return
  send({ do: "invite", ...view }, true).then((worked) => worked || isOpen() || (done.invite = ""))
}

/** Showing a vote's answer also opens the lesson's card for those who have not voted. */
function answerTheLesson() {
  const { lesson, step, given } = latest.lessonAnswer ?? {}
  const isThere = lesson && state.params.lesson === lesson && state.params.lesson_step === step
  if (isThere && root.querySelector(".lesson .question") && isNew("answer", latest.vote)) {
    go({ params: { given }, byItself: true }, true)
  }
}

function refreshMarks() {
  const isShown =
    state.invitation.is_teacher && root.querySelector("[data-fold=marking] > .content")
  if (isShown && isNew("marks", [latest.handedIn, latest.nOthers])) drawPageAgain()
}

function isNew(what, value) {
  const before = done[what]
  done[what] = JSON.stringify(value)
  return done[what] !== before
}
