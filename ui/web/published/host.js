// Stands in for the server on a published site: it answers each link with a recorded view.
import { toast } from "../dom.js"
import { isDemo, ownParams, withoutOwn } from "../link.js"
import { receive } from "../main.js"
import { host, state } from "../navigation.js"
import {
  catalogue,
  exactly,
  inflated,
  liveNames,
  nearest,
  read,
  recordedPart,
} from "./catalogue.js"
import { showLiveValues } from "./live.js"
import { explain, markControls, wayTo } from "./needs_model.js"
import { showProgress } from "./progress.js"
import { answerVariant, showTyped, takeOwn, visitStep } from "./sheets.js"
import { changed, ofClass } from "./tree.js"

const NEAREST = "That exact view was not recorded, so this is the nearest one."
const NO_FILE = "This view could not be loaded. Check the connection, or reload the page."
let serial = 0
let shown = null // the recorded view on screen

/** @param {string} page that this HTML file is for */
export function start(page) {
  history.replaceState({}, "", new URL(`./${page}${location.search}`, document.baseURI))
  document.querySelector("link[rel=icon]").setAttribute("href", `${assetsOf("icon.svg")}`)
  host.steer = steer
  addEventListener("popstate", followAddress)
  followAddress()
}

const assetsOf = (name) => new URL(`../${name}`, import.meta.url)

function followAddress() {
  const page = location.pathname.split("/").at(-1)
  answer(page, Object.fromEntries(new URLSearchParams(location.search)))
}

/**
 * Turn an action into one that leads to a recorded view. If there is none, say what would.
 * @type {typeof host.steer}
 */
function steer(wanted) {
  const action = takeOwn(wanted, shown?.marking)
  const slider = document.activeElement.matches("[type=range]") ? document.activeElement : null
  const way = wayTo(action, state, slider?.getAttribute("name"))
  if (!way.params) {
    if (!action.byItself) explain(way.page, way.wanted)
    return { params: {} }
  }
  if (way.differs && !action.byItself) toast(NEAREST)
  const cleared = Object.fromEntries(Object.keys(state.params).map((name) => [name, null]))
  const params = { ...cleared, ...way.params }
  return { ...action, forgets: false, demo: "keep", allow: undefined, params }
}

async function answer(page, asked) {
  const mine = ++serial
  const wanted = await unpacked(asked)
  const exact = exactly(page, wanted)
  const defaults = Object.keys(wanted).length ? await openingParams(page) : {}
  const filled = exact ?? exactly(page, { ...defaults, ...wanted })
  const entry = filled ?? nearest(page, { ...defaults, ...wanted })
  const view = await read(`views/${entry.file}`).then(JSON.parse, () => null)
  if (mine !== serial) return
  if (!view) return sayNotLoaded()
  const reply = { ...completed(view, filled ? wanted : {}), asked, serial: mine }
  shown = view
  await receive({
    data: new TextEncoder().encode(JSON.stringify(reply)),
    parentElement: document.body,
    setTriggerValue: (_, post) => answer(state.page, post.params),
  })
  const lacks = ([name, value]) => reply.params[name] !== value
  if (!filled && Object.entries(recordedPart(page, wanted)).some(lacks)) explain(page, wanted)
}

const openings = {}

/** What the app would add to a link that was typed by hand: the model, the prompt and so on. */
function openingParams(page) {
  const paramsOf = (text) => JSON.parse(text).reply.params
  openings[page] ??= read(`views/${exactly(page, {}).file}`).then(paramsOf, () => ({}))
  return openings[page]
}

/** The reply for a view, with all that the browser adds to a recording. */
function completed({ reply, variants, marking }, wanted) {
  const recorded = recordedPart(reply.page, wanted)
  const own = Object.entries(wanted).filter(
    ([name]) => name !== "dropped" && (!(name in recorded) || liveNames(reply.page).includes(name)),
  )
  const whole = { ...reply.params, ...Object.fromEntries(own) }
  const visitors = ownParams(whole)
  const isBorrowed = reply.next || catalogue.runKeys.some((name) => whole[name] !== visitors[name])
  const params = isBorrowed ? whole : withoutOwn(whole)
  visitStep(params)
  const outcome = answerVariant(params, marking)
  const variant = variants[outcome ? `answer=${outcome}` : `card=${params.card}`]
  const screen = changed(reply.screen, variant)
  if (outcome) showTyped(screen, params, marking.examples[outcome])
  if (isDemo(params)) ofClass(screen, "notices")[0][2] = [structuredClone(catalogue.demoBanner)]
  if (params.present) ofClass(screen, "screen")[0][1].class += " presenting"
  showLiveValues(screen, reply.page, reply.params, params)
  showProgress(screen)
  const here = { ...reply, params, screen }
  markControls(screen, here)
  return { ...here, next: reply.next && wayTo(reply.next, here).params ? reply.next : null }
}

async function unpacked({ packed, ...rest }) {
  if (!packed) return rest
  try {
    const text = atob(packed.replaceAll("-", "+").replaceAll("_", "/"))
    const query = await inflated(Uint8Array.from(text, (letter) => letter.charCodeAt(0)))
    return { ...Object.fromEntries(new URLSearchParams(query)), ...rest }
  } catch {
    return { packed } // no view has it, so the visitor is told
  }
}

function sayNotLoaded() {
  if (shown) toast(NO_FILE)
  else document.querySelector(".splash").append(NO_FILE)
}
