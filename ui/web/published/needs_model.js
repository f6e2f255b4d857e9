// Which controls lead to a recorded view. The others say so, and give the command for home.
import { queryOf } from "../address.js"
import { make } from "../dom.js"
import { endsDemo, isDemo, paramsAfter } from "../link.js"
import { catalogue, exactly, liveNames, nearest, recordedPart, without } from "./catalogue.js"
import { isOwn } from "./sheets.js"
import { all } from "./tree.js"

const NEEDS = "This needs the model to be running. It gives the command for your computer."
const SNAPS = "Only some positions of this slider are recorded. It goes to the nearest."

/**
 * Where an action leads on this site. `params` is missing if no recorded view does what it asks.
 * @param {string} [slider] the parameter that is being dragged
 */
export function wayTo(action, from, slider, onlyWhether = false) {
  const [page, wanted] = [action.page ?? from.page, paramsAfter(action, from)]
  if (exactly(page, wanted)) return { page, wanted, params: wanted }
  const recorded = recordedPart(page, wanted)
  const isAsked = (name) => wanted[name] !== from.params[name] && name in recorded
  const asked = Object.keys(action.params ?? {}).filter(isAsked)
  const movesInLesson = "lesson_step" in (action.params ?? {})
  const needs = movesInLesson ? ["lesson", "lesson_step"].filter((name) => name in wanted) : asked
  const changesRun = asked.some((name) => catalogue.runKeys.includes(name) && name === slider)
  const restores = isDemo(from.params) && endsDemo(action, from)
  const replaces = action.fresh || action.forgets || restores
  const keepsRun = page === from.page && !replaces && !changesRun
  if (asked.includes("open")) wanted.open = newlyOpened(wanted.open, from.params.open)
  const isAny = onlyWhether && !slider && (needs.length > 0 || !keepsRun)
  const demands = { needs, keepsRun, isAny, slider: asked.includes(slider) ? slider : undefined }
  const live = liveNames(page).filter((name) => !needs.includes(name))
  const plain = without(wanted, live)
  const entry = nearest(page, wanted, demands) ?? nearest(page, plain, demands)
  if (!entry || (keepsRun && isSame(entry, exactly(page, from.params)))) return { page, wanted }
  const params = { ...without(wanted, Object.keys(recorded)), ...entry.params }
  const isQuiet = movesInLesson || page === "lessons" || entry === exactly(page, wanted)
  return { page, wanted, params, differs: !isQuiet }
}

const isSame = (a, b) => a.file === b?.file

/** Each fold is recorded alone, so opening one closes the others. */
const newlyOpened = (now, before = "") =>
  now.split(".").find((name) => !before.split(".").includes(name)) ?? now

export function markControls(screen, from) {
  const leads = (action, slider) => isOwn(action) || wayTo(action, from, slider, true).params
  const setting = (has, value) => {
    const action = JSON.parse(has["data-also"] ?? "{}")
    return { ...action, params: { ...action.params, [has.name]: String(value) } }
  }
  for (const [tag, has, options] of all(screen, (x) => !x.disabled && (x["data-go"] || x.name))) {
    if (has["data-go"]) {
      if (!leads(JSON.parse(has["data-go"]))) mark(has)
    } else if (tag === "select") {
      for (const [, option] of options) if (!leads(setting(has, option.value))) mark(option)
    } else if (has.type === "range") {
      if (liveNames(from.page).includes(has.name)) continue
      if ([has.min, has.max].some((x) => x !== has.value && leads(setting(has, x), has.name))) {
        has.title = SNAPS
      } else mark(has)
    } else if (!isOwn(setting(has, ""))) mark(has)
  }
  for (const [, has] of all(screen, (x) => x["data-do"] === "record")) mark(has)
}

const mark = (has) => Object.assign(has, { "data-needs-model": true, title: NEEDS })

/** Say that a view is not recorded, and how to get it. */
export async function explain(page, params) {
  const query = await queryOf(without(params, ["dropped"]))
  const isModel = params.model && /^[\w.-]+\/[\w.-]+$/.test(params.model)
  const view = query.length < 7000 ? `${page}?${query.replaceAll("*", "%2A")}` : page
  const command = `${catalogue.start}${isModel ? ` --model ${params.model}` : ""} --open "${view}"`
  const box = make("textarea", { value: command, readOnly: true, rows: 6, ariaLabel: "Command" })
  const copy = make("button", { className: "pill", autofocus: true }, "Copy the command")
  const close = make("button", { className: "pill", onclick: () => dialog.close() }, "Close")
  const dialog = make(
    "dialog",
    { className: "at-home", ariaLabel: "This needs the model", onclose: () => dialog.remove() },
    make("h2", {}, "This needs the model"),
    make("p", {}, "This site is a recording, and it does not hold that view. This command runs"),
    box,
    make("div", { className: "inline" }, copy, close),
  )
  dialog.children[1].append(
    " the model on your own computer, and opens the view there.",
    catalogue.start.startsWith("uvx")
      ? " It needs uv, a tool for Python."
      : " Install Tokenwalk first.",
  )
  box.setAttribute("value", command) // which refreshFields goes by
  copy.onclick = () => {
    box.select()
    if (document.execCommand("copy")) copy.textContent = "Copied"
  }
  document.querySelector(".at-home")?.remove()
  document.querySelector(".tokenwalk").appendChild(dialog).showModal()
}
