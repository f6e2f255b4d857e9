// A person's answers on a published site, stored as ui/lessons/sheets.py stores them, and marked
// as ui/lessons/marking.py marks them, against the truth that was recorded with the question.
import { toast } from "../dom.js"
import { state } from "../navigation.js"
import { personal, setPersonal } from "../storage.js"
import { answerIn } from "../numbers.js"
import { catalogue, without } from "./catalogue.js"
import { all } from "./tree.js"

export const SKIPPED = "(no answer)"
const OWN = ["given", "given_for", "my_name", "start_again"] // requests that need no recording

const store = (items) => setPersonal({ ...personal(), ...items })

export const student = () => personal().student ?? ""

export function sheetOf(name) {
  const empty = { seen: [], step: 0, student: "", answers: {}, right: [] }
  try {
    return { ...empty, ...JSON.parse(personal()[catalogue.lessons[name].key]) }
  } catch {
    return empty
  }
}

const save = (name, sheet) => store({ [catalogue.lessons[name].key]: JSON.stringify(sheet) })

export const isOwn = (action) => OWN.some((name) => name in (action.params ?? {}))

/** Carry out the part of an action that concerns only this person, and give the rest. */
export function takeOwn(action, marking) {
  if (!isOwn(action)) return action
  const { given, my_name, start_again } = action.params
  if (my_name !== undefined) store({ student: my_name.trim() })
  if (start_again) save(state.params.lesson, {})
  if (given?.trim() && !answer(given.trim(), marking)) return { params: {} }
  const answered = "given" in action.params ? { rewrite: null } : {}
  return { ...action, params: { ...without(action.params, OWN), ...answered } }
}

/** False if it cannot be an answer to this question. */
function answer(given, marking) {
  const [name, at] = [state.params.lesson, Number(state.params.lesson_step)]
  const [lesson, sheet] = [catalogue.lessons[name], sheetOf(name)]
  const mayChange = (lesson.steps[at].isWritten || lesson.hidesMarks) && given !== SKIPPED
  if (at in sheet.answers && !mayChange) return true
  const outcome = outcomeOf(given, marking)
  if (!outcome) {
    toast(`Type a plain number${marking.unit ? `, in ${marking.unit}` : ""}.`)
    return false
  }
  const isRight = marking.isChoice ? given === marking.truth : ["exact", "near"].includes(outcome)
  sheet.answers[at] = [given, marking.link]
  sheet.right = [...sheet.right.filter((step) => step !== at), ...(isRight ? [at] : [])]
  save(name, sheet)
  return true
}

/** Which of the recorded cards an answer gets. Nothing, if a number was asked for and not given. */
export function outcomeOf(given, { truth, isChoice, printed, within, unit, question }) {
  if (given === SKIPPED || isChoice) return given
  if (typeof truth === "string") return truth && bare(given) === bare(truth) ? "exact" : "other"
  const number = answerIn(given, unit, question)
  if (Number.isNaN(number) || (given.endsWith("%") && unit !== "%")) return undefined
  const off = Math.abs(number - truth)
  if (number === printed || off <= 1e-9 * Math.abs(truth)) return "exact"
  return off <= (Math.abs(truth) * within) / 100 ? "near" : "other"
}

const bare = (text) =>
  text
    .normalize("NFKC")
    .replace(/^[ ·]+|[ ·]+$/g, "")
    .toLowerCase()

export function visitStep({ lesson, lesson_step }) {
  if (!lesson_step) return
  const [sheet, step] = [sheetOf(lesson), Number(lesson_step)]
  save(lesson, { ...sheet, step, seen: [...new Set([...sheet.seen, step])] })
}

const givenAt = ({ lesson, lesson_step }) => sheetOf(lesson).answers[lesson_step]?.[0]

export function answerVariant(params, marking) {
  const given = marking && !params.rewrite && givenAt(params)
  return given ? outcomeOf(given, marking) : undefined
}

/** A recorded card quotes an example of an answer. This puts the student's own in its place. */
export function showTyped(screen, params, example) {
  const [card] = all(screen, (has) => has["aria-label"] === "Lesson")
  const isSaid = (has, tag) => tag === "blockquote" || has.class === "verdict"
  for (const [tag, , parts] of all(card, isSaid)) {
    if (tag === "blockquote") parts[0] = givenAt(params)
    else if (parts.length > 3) parts[1][2] = [givenAt(params)]
  }
  for (const [, has] of all(card, (x) => x.value === example)) has.value = givenAt(params)
}
