// The browser's storage. Where it is blocked or full, items last as long as the page is open.

/** @param {"localStorage" | "sessionStorage"} kind */
function storage(kind) {
  const unsaved = new Map()
  return {
    /** @type {(name: string) => string | null} */
    get(name) {
      try {
        return unsaved.has(name) ? unsaved.get(name) : window[kind].getItem(name)
      } catch {
        return null
      }
    },
    /** @type {(name: string, value: string | null) => void} null removes the item */
    set(name, value) {
      try {
        if (value === null) window[kind].removeItem(name)
        else window[kind].setItem(name, value)
        unsaved.delete(name)
      } catch {
        unsaved.set(name, value)
      }
    },
  }
}

export const local = storage("localStorage")
export const session = storage("sessionStorage")

const PERSONAL = "tokenwalk-personal" // names and answers: see ui/state/browser_store.py

/** @returns {Record<string, string>} */
export const personal = () => JSON.parse(local.get(PERSONAL) ?? "{}")
/** @param {Record<string, string>} items */
export const setPersonal = (items) => local.set(PERSONAL, JSON.stringify(items))
