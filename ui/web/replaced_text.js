// When anything replaces the visitor's text, one click brings it back with its whole run.
// The text waits in this tab's storage. In the link, it would go to everyone who gets that link.
import { find } from "./dom.js"
import { isDemo, ownParams } from "./link.js"
import { go, state } from "./navigation.js"
import { session } from "./storage.js"

const STORED = "tokenwalk-replaced-text"
const NOT_RUN = /^(until|present|lesson.*|answers|student)$/
const QUOTED = 48 // characters

/** @typedef {import("./link.js").Params} Params */
/** @type {{run: Params, isBuiltIn: boolean, isHidden: boolean} | null} */
let last = null // the visitor's run at the last reply; a demonstration may hide it
/** @type {{replaced?: Params, isShown?: boolean, standIn?: string}} */
let memory = JSON.parse(session.get(STORED) ?? "{}")

function remember(news) {
  memory = news
  session.set(STORED, JSON.stringify(memory))
}

/** @type {(run: Params) => string[]} */
const turns = (run) =>
  run.messages ? JSON.parse(run.messages).map(({ content }) => content) : [run.prompt ?? ""]
const textOf = (run) => JSON.stringify([turns(run), Boolean(run.messages), run.pictures])

/** Whether something is gone. A chat that has grown, or a prompt that became one, lost nothing. */
const loses = (before, after) =>
  turns(before).some((text) => text.trim() && !turns(after).includes(text)) ||
  Boolean(before.pictures?.includes("upload-") && !after.pictures?.includes("upload-"))

/** Call with each reply, before it is drawn. It adds the offer to the reply's screen. */
export function offerReplacedText({ params, screen }) {
  if (!params) return
  const own = Object.entries(ownParams(params))
  const isRun = (name) => state.sharedKeys.includes(name) && !NOT_RUN.test(name)
  const [run, isHidden] = [Object.fromEntries(own.filter(([name]) => isRun(name))), isDemo(params)]
  if (last && textOf(last.run) !== textOf(run)) noteChange(run)
  const isBuiltIn = isHidden ? last?.isBuiltIn : find(screen, "prompt")[1]["data-built-in"]
  last = { run, isBuiltIn: Boolean(isBuiltIn), isHidden }
  if (memory.replaced && !loses(memory.replaced, run)) remember({})
  const isOffered = memory.isShown && !isHidden && !params.lesson_step && !params.present
  if (isOffered) find(screen, "notices")[2].push(offer(memory.replaced))
}

/** @param {Params} run */
function noteChange(run) {
  const isEdit =
    state.cause === "typing" &&
    !last.isHidden &&
    turns(run).length >= turns(last.run).length &&
    Boolean(last.run.messages) === Boolean(run.messages)
  const isReplaced = !isEdit && state.cause !== "elsewhere" && loses(last.run, run)
  // One example after another must not push the visitor's own text out.
  const wasTheirs = !last.isBuiltIn && textOf(last.run) !== memory.standIn
  const standIn = state.cause === "typing" ? undefined : textOf(run)
  if (isReplaced && wasTheirs) remember({ replaced: last.run, isShown: true, standIn })
  else if (isReplaced) remember({ ...memory, standIn })
}

/** @param {Params} run */
function offer(run) {
  const letters = [...(turns(run).findLast((text) => text.trim()) ?? "")]
  const quoted = `“${letters.slice(0, QUOTED).join("")}${letters.length > QUOTED ? "…" : ""}”`
  const button = (command, has, text) => ["button", { "data-do": command, ...has }, [text]]
  const words = [`Your ${run.messages ? "chat" : "text"} `, ["bdi", {}, [quoted]], " was replaced."]
  return [
    "div",
    { class: "message edited replaced" },
    [
      ["p", { role: "status" }, words],
      button("bringBack", { class: "pill" }, "Bring it back"),
      button("forgetReplaced", { class: "close", "aria-label": "Close this note" }, "×"),
    ],
  ]
}

export function bringBack() {
  const names = state.sharedKeys.filter((name) => !NOT_RUN.test(name))
  const cleared = Object.fromEntries([...names, "until"].map((name) => [name, null]))
  go({ params: { ...cleared, ...memory.replaced }, forgets: true, demo: "end" })
}

export function forgetReplaced() {
  remember({})
  go({})
}
