// Typed numbers, as inference/base/reading.py reads them. tests/cases/numbers.json holds both to it.
const GROUPED = /^[+-]?[1-9]\d{0,2}([, _\u00a0\u202f]\d{3}){1,9}(?!\d)/
const PLAIN = /^([+-]?(?:\d+\.?\d*|\.\d+))(?:([eE][+-]?\d+)| ?([kKM]))?$/
const SUFFIXES = { k: "e3", K: "e3", M: "e6" }
const WITH_WORDS =
  /^(?:(\p{L}{2,}) ?)?(.*?\d[%.]?(?: ?[kKM](?!\p{L}))?)\s*(?:(\p{L}{2,})[\p{L}\d_/ ]*)?$/u
const SIGNS = { $: /^[ $]+|[ $]+$/g, "×": /^[ ×x]+|[ ×x]+$/g }
const BYTES = new Map([
  ...["b", "byte", "bytes"].map((name) => /** @type {const} */ ([name, 1])),
  ...[..."kmgt"].map((letter, i) => /** @type {const} */ ([`${letter}b`, 1000 ** (i + 1)])),
  ...[..."kmgt"].map((letter, i) => /** @type {const} */ ([`${letter}ib`, 1024 ** (i + 1)])),
])

/**
 * 0.7, 0,7, 46,080, 1e-3 or 128k. Anything else gives NaN.
 * @param {string} text
 */
export function numberIn(text) {
  let spelled = text.trim().replaceAll("−", "-")
  if (GROUPED.test(spelled) || /^[+-]?[1-9]\d*(,\d{3})+(\.\d*)?$/.test(spelled)) {
    spelled = spelled.replace(/[, _\u00a0\u202f](?=\d{3}(?!\d))/g, "")
  }
  const found = PLAIN.exec(spelled.replaceAll(",", "."))
  const number = found ? Number(found[1] + (found[2] ?? SUFFIXES[found[3]] ?? "")) : Number.NaN
  return Number.isFinite(number) ? number : Number.NaN
}

/** @type {(text: string, unit?: string, question?: string) => number} NaN, if it is no number. */
export function answerIn(text, unit = "", question = "") {
  const [, size, written] = /^(.*?)(\p{L}*)$/su.exec(text.trim())
  if (written && BYTES.has(unit.toLowerCase())) {
    return (numberIn(size) * BYTES.get(written.toLowerCase())) / BYTES.get(unit.toLowerCase())
  }
  const spelled = withoutWords(text, question).trim().replace(/%$/, "")
  return numberIn(spelled.replace(SIGNS[unit] ?? "", ""))
}

/** The number in "layer 18" or "64 sequences", if those words are among the given ones. */
function withoutWords(text, words) {
  const stem = (word) => word.toLowerCase().replace(/s$/, "")
  const stems = (words.match(/\p{L}{2,}/gu) ?? []).map(stem)
  const found = text.length <= 200 && WITH_WORDS.exec(text.trim())
  const isKnown = found && [found[1], found[3]].every((x) => !x || stems.includes(stem(x)))
  return isKnown ? found[2] : text
}
