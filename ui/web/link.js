// The link that a click leads to. ui/state/link.py has the same rules, and a test compares them.
const OWN = "own." // during a demonstration, this prefix marks the visitor's own parameters
const OUTLIVES_DEMO = /^(view|step|open|card|present|lesson.*)$/

/**
 * @typedef {Record<string, string>} Params
 * @typedef {object} Action A `Go` of viz/markup.py.
 * @property {Record<string, string | null>} [params]
 * @property {string} [page]
 * @property {string} [allow]
 * @property {string} [reveal]
 * @property {boolean} [fresh]
 * @property {boolean} [forgets]
 * @property {"start" | "end" | "keep"} [demo]
 * @property {boolean} [byItself] a poll, which no visitor asked for
 * @property {boolean} [isTyped] it sends the text of a field
 * @property {boolean} [keepsNotices]
 * @property {(asked: Params) => Promise<boolean>} [shortcut] may show the view without Streamlit
 * @typedef {{page: string, params: Params, sharedKeys: string[], lasting: string[]}} View
 */

/** @type {(params: object, test: (name: string, value: string) => boolean) => Params} */
const filtered = (params, test) =>
  Object.fromEntries(Object.entries(params).filter(([name, value]) => test(name, value)))

const isOwnParam = (name) => name.startsWith(OWN)
const unprefixed = (name) => (isOwnParam(name) ? name.slice(OWN.length) : name)
const outlivesDemo = (name) => OUTLIVES_DEMO.test(name)

/** @param {Params} params */
export const isDemo = (params) => Object.keys(params).some(isOwnParam)

/** @param {Params} params */
export const withoutOwn = (params) => filtered(params, (name) => !isOwnParam(name))

/**
 * The link as it is once a demonstration has ended.
 * @param {Params} params
 * @returns {Params}
 */
export function ownParams(params) {
  if (!isDemo(params)) return params
  const own = Object.keys(params).filter(isOwnParam)
  return {
    ...filtered(params, outlivesDemo),
    ...Object.fromEntries(own.map((name) => [unprefixed(name), params[name]])),
  }
}

/** @type {(action: Action, from: View) => boolean} */
export function endsDemo({ params = {}, page, fresh, forgets, demo }, from) {
  const leaves = (page ?? from.page) !== from.page && !Object.keys(params).length
  return demo === "end" || Boolean(fresh) || leaves || (Boolean(forgets) && !demo)
}

/** @type {(action: Action, from: View) => Params} */
export function paramsAfter(action, from) {
  const { params = {}, page, fresh, forgets, demo } = action
  const stays = (page ?? from.page) === from.page && !fresh
  let before = endsDemo(action, from) ? ownParams(from.params) : from.params
  if (demo === "keep") before = withoutOwn(before)
  if (demo === "start" && !isDemo(before)) {
    const own = Object.entries(filtered(before, (name) => !outlivesDemo(name)))
    before = { ...before, ...Object.fromEntries(own.map(([name, value]) => [OWN + name, value])) }
  }
  const isKept = (name) =>
    from.sharedKeys.includes(unprefixed(name)) ||
    (stays && (!forgets || isOwnParam(name) || from.lasting.includes(name)))
  const after = filtered({ ...filtered(before, isKept), ...params }, (_, value) => value !== null)
  const dropped = Object.keys(before).filter((name) => !(name in after))
  return forgets && !demo && dropped.length ? { ...after, dropped: dropped.join(".") } : after
}
