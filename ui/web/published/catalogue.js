// The list of recorded views (ui/publish/recording.py), and the one that comes nearest to a link.
import { withoutOwn } from "../link.js"

const LEFT_OUT = ["card", "present", "dropped", "rewrite", "given", "given_for", "was"]
const WEIGHTS = { lesson: 5000, lesson_step: 5000, model: 2000, prompt: 500, messages: 500 }

/**
 * @typedef {Record<string, string>} Params
 * @typedef {{params: Params, run: string, file: number}} Entry
 */

/** @param {BlobPart} bytes */
export const inflated = (bytes) =>
  new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text()

/** @param {string} name of a file of the site */
export async function read(name) {
  const response = await fetch(new URL(`../${name}.bin`, import.meta.url))
  if (!response.ok) throw new Error(`${name}: ${response.status}`)
  return inflated(await response.arrayBuffer())
}

export const catalogue = JSON.parse(await read("catalogue"))

/** @type {(page: string, params: Params) => Params} What a file depends on; the rest is added here. */
export function recordedPart(page, params) {
  const leftOut = page === "lessons" || params.lesson_step ? LEFT_OUT : [...LEFT_OUT, "lesson"]
  return without(withoutOwn(params), leftOut)
}

/** @type {(params: Params, names: string[]) => Params} */
export const without = (params, names) =>
  Object.fromEntries(Object.entries(params).filter(([name]) => !names.includes(name)))

const keyOf = (params) => JSON.stringify(Object.entries(params).sort())
const runOf = (params) => JSON.stringify(RUN.map((name) => params[name]))
const RUN = [...catalogue.runKeys, "until"]
const pages = {}

/** @returns {Map<string, Entry>} */
function entriesOf(page) {
  pages[page] ??= new Map(
    catalogue.views[page].map(([run, rest, file]) => {
      const params = { ...catalogue.runs[run], ...rest }
      return [keyOf(params), { params, run: runOf(params), file }]
    }),
  )
  return pages[page]
}

/** The parameters that a live chart takes over, so that any value of theirs can be shown. */
export const liveNames = (page) => catalogue.live[page] ?? []

/** @type {(page: string, params: Params) => Entry | undefined} */
export function exactly(page, params) {
  const [wanted, entries] = [recordedPart(page, params), entriesOf(page)]
  const seed = Number(params.seed ?? 0)
  const hasSeed = !liveNames(page).includes("seed") || seed in catalogue.randoms[0]
  const live = liveNames(page).filter((name) => name in params)
  const isLive = hasSeed && live.every((name) => Number(params[name]) >= 0)
  const plain = isLive ? entries.get(keyOf(without(wanted, live))) : undefined
  return entries.get(keyOf(wanted)) ?? plain
}

/**
 * @param {string} page
 * @param {Params} params
 * @param {object} demands
 * @param {string[]} [demands.needs] the parameters that must be as wanted
 * @param {boolean} [demands.keepsRun] whether the run must be as wanted
 * @param {string} [demands.slider] a parameter that may move to the nearest recorded number
 * @param {boolean} [demands.isAny] whether the first view that meets the demands will do
 * @returns {Entry | undefined}
 */
export function nearest(page, params, { needs = [], keepsRun, slider, isAny } = {}) {
  const wanted = recordedPart(page, params)
  const run = runOf(wanted)
  let [best, least] = [undefined, Infinity]
  for (const entry of entriesOf(page).values()) {
    if (keepsRun && entry.run !== run) continue
    if (needs.some((name) => name !== slider && entry.params[name] !== wanted[name])) continue
    if (isAny) return entry
    const gap = slider ? Math.abs(Number(entry.params[slider]) - Number(wanted[slider])) : 0
    const far = distance(entry.params, wanted, slider) + gap / (1 + gap)
    if (far < least) [best, least] = [entry, far]
  }
  return best
}

function distance(a, b, ignored) {
  let sum = 0
  for (const name of Object.keys({ ...a, ...b })) {
    if (a[name] === b[name] || name === ignored) continue
    const kind = RUN.includes(name) ? 50 : catalogue.focusKeys.includes(name) ? 3 : 2
    sum += (WEIGHTS[name] ?? kind) + Number(name in a) // rather lose a setting than gain one
  }
  return sum
}
