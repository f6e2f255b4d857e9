// Screens are recorded for a newcomer. This writes a person's own progress into them, wherever
// pages/lessons and ui/lessons/cards.py have named a lesson in `data-sheet`.
import { catalogue } from "./catalogue.js"
import { SKIPPED, sheetOf, student } from "./sheets.js"
import { all, ofClass } from "./tree.js"

const WRITERS = { segments, score, chapter, offer, sheet: results }

export function showProgress(screen) {
  for (const node of all(screen, (has) => has["data-sheet"] in catalogue.lessons)) {
    const kind = node[1].class.split(" ").find((name) => name in WRITERS)
    WRITERS[kind](node, progressOf(node[1]["data-sheet"]))
  }
  const [outline] = all(screen, (has, tag) => tag === "section" && / course$/.test(has.class))
  if (outline) course(outline, screen)
  ofClass(screen, "start-course").forEach(wayIn)
  for (const [, has] of all(screen, (x) => x["data-sheet"] && / sheet$/.test(x.class))) {
    const { nDone, done, lesson } = progressOf(has["data-sheet"])
    const start = `You have done ${nDone} of the ${done.length} steps of `
    ofClass(screen, "finding")[0][2] = [["p", {}, [start, strong(lesson.title), "."]]]
  }
}

function progressOf(name) {
  const [lesson, sheet] = [catalogue.lessons[name], sheetOf(name)]
  const done = lesson.steps.map((x, at) => (x.asks ? at in sheet.answers : sheet.seen.includes(at)))
  const [isBegun, isFinished] = [sheet.seen.length > 0, done.every(Boolean)]
  const marked = lesson.steps.filter((step) => step.isMarked).length
  return {
    ...{ name, lesson, sheet, done, isBegun, isFinished },
    nDone: done.filter(Boolean).length,
    hasAnswers: Object.keys(sheet.answers).length > 0,
    isAnswered: lesson.steps.every((step, at) => !step.isMarked || at in sheet.answers),
    score: `${sheet.right.length} of ${marked}`,
    verb: isFinished ? "Review" : isBegun ? "Continue" : "Start",
    resume: lesson.steps[isFinished ? 0 : sheet.step].go,
  }
}

function segments([, has, parts], { done, nDone }) {
  has["aria-label"] = `${nDone} of ${done.length} done`
  parts.forEach(([, part], at) => {
    part.class = `${done[at] ? "done" : ""} ${/here/.test(part.class) ? "here" : ""}`
  })
}

function score(node, { sheet }) {
  node[2] = [String(sheet.right.length)]
}

function chapter([, has], { resume }) {
  has["data-go"] = resume
}

function relabel(button, text, action) {
  button[1]["data-go"] = action
  button[2] = [text]
}

function offer([, , parts], progress) {
  relabel(parts.at(-1), progress.verb, progress.resume)
  if (!progress.isBegun) return
  const bar = ["span", { class: "segments", role: "img" }, progress.done.map(() => ["i", {}, []])]
  segments(/** @type {any} */ (bar), progress)
  parts.splice(1, parts.length - 2, bar)
}

function results(node, { name, lesson, sheet, ...progress }) {
  ofClass(node, "result").forEach(([, , parts], at) => {
    const status = statusOf(lesson, sheet, at)
    parts[1] = ["strong", { class: { right: "value", wrong: "key" }[status] ?? "muted" }, [status]]
  })
  if (progress.hasAnswers) ofClass(node, "caption")[0][2][1][2] = [`${progress.score} right`]
  all(node, (has) => has.name === "my_name")[0][1].value = student()
  const [[, download]] = all(node, (has) => has["data-do"] === "save")
  const file = { ...JSON.parse(download["data-text"]), student: student(), answers: sheet.answers }
  download["data-text"] = JSON.stringify(file, null, 1)
  download["data-name"] = `${`${name}-${student()}`.replace(/[^\p{L}\p{N}]+/gu, "-")}.json`
  const buttons = node[2].at(-1)[2]
  relabel(buttons[0], progress.verb, progress.resume)
  const again = { class: "pill ink", "data-go": '{"params": {"start_again": "1"}}' }
  if (progress.isBegun) buttons[1] = ["button", again, ["New attempt"]]
}

function statusOf(lesson, sheet, at) {
  const [step, given] = [lesson.steps[at], sheet.answers[at]?.[0]]
  if (!step.asks) return sheet.seen.includes(at) ? "read" : ""
  if (!given || given === SKIPPED) return given ? "skipped" : "open"
  if (step.isWritten) return "written"
  return lesson.hidesMarks ? "answered" : sheet.right.includes(at) ? "right" : "wrong"
}

function course(outline, screen) {
  const rows = ofClass(outline, "chapter")
  const chapters = rows.map(([, has]) => progressOf(has["data-sheet"]))
  const [first, last] = [chapters[0], chapters.at(-1)]
  const next = nextChapter(chapters)
  chapters.forEach((each, at) => {
    const isQuiz = each.lesson.compare || each.name === last.lesson.compare
    const tick = each.isFinished ? "✓" : ""
    ofClass(rows[at], "status")[0][2] = [isQuiz && each.isAnswered ? `${each.score} right` : tick]
    rows[at][1].class = each === next ? "chapter current" : "chapter"
  })
  const done = chapters.reduce((sum, each) => sum + each.nDone, 0)
  if (!chapters.some((each) => each.isBegun)) return
  relabel(
    ofClass(outline, "onward")[0],
    next ? "Continue" : "Read it again",
    (next ?? required(chapters)[0]).resume,
  )
  const steps = chapters.reduce((sum, each) => sum + each.done.length, 0)
  const finding = ofClass(screen, "finding")[0]
  if (last.isAnswered) finding[2] = [["p", {}, gain(first, last)]]
  else if (done) {
    const title = strong((next ?? last).lesson.title, "generated")
    const start = `You have done ${done} of the course's ${steps} short steps. Next is `
    finding[2] = [["p", {}, [start, title, "."]]]
  }
}

/** As in pages/lessons/course.py. */
const required = (chapters) => chapters.slice(chapters[0].lesson.hidesMarks ? 1 : 0)

function nextChapter(chapters) {
  const furthest = chapters.findLastIndex((each) => each.isBegun)
  const order = [...(furthest < 0 ? [] : chapters.slice(furthest)), ...required(chapters)]
  return order.find((each) => !each.isFinished)
}

/** The front page's button. */
function wayIn(button) {
  const chapters = catalogue.course.map(progressOf)
  const next = nextChapter(chapters) ?? required(chapters)[0]
  if (chapters.some((each) => each.isBegun)) relabel(button, "Continue the course", next.resume)
}

const strong = (text, colour = "ink") => ["strong", { class: colour }, [text]]

function gain(first, last) {
  const now = strong(last.score, "generated")
  if (!first.hasAnswers) {
    return ["You got ", now, " right in the last quiz. You did not take the first one."]
  }
  const more = last.sheet.right.length - first.sheet.right.length
  const end = ` after it${more > 0 ? `: a gain of ${more}` : ""}.`
  return ["You got ", strong(first.score), " right before the course, and ", now, end]
}
