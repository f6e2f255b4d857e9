// Keeps a copy of this browser's name, answers and lessons in the room (ui/classroom/work.py).
import { same } from "./navigation.js"
import { ask, isOpen } from "./room_socket.js"
import { local, personal, setPersonal } from "./storage.js"

const TOKEN = "tokenwalk-work-token"
const DELAY = 1500 // milliseconds, so that a class that has just moved does not save all at once
let saved = null // the items that the room is known to have
let timer = null
let onRestored = () => {}

const isWork = (entry) => /^(student$|sheet-|file-)/.test(entry[0])
export const ownWork = () => Object.fromEntries(Object.entries(personal()).filter(isWork))

/** @param {() => void} listener called when the room has added to what the browser stores */
export function listenToRestores(listener) {
  onRestored = listener
  addEventListener("visibilitychange", () => timer && save())
}

export function saveSoon() {
  if (!timer && !same(ownWork(), saved)) timer = setTimeout(save, DELAY * (0.5 + Math.random()))
}

export async function save() {
  clearTimeout(timer)
  timer = null
  if (!isOpen()) return
  const sent = (saved = ownWork())
  const { result } = await ask({ do: "save", personal: sent, token: local.get(TOKEN) ?? "" }, true)
  if (!result) return
  if (result.personal && !same(sent, ownWork())) return save() // it would undo the latest change
  local.set(TOKEN, result.token)
  if (!result.personal) return
  setPersonal({ ...personal(), ...result.personal })
  onRestored()
}
