// The websocket to the room (ui/host/room_socket.py). It connects again whenever it is lost.
import { toast } from "./dom.js"

const LOST = "The class cannot be reached just now. Try again in a moment."
const GATE = "tokenwalk-lead?layout=none" // a small request that only an admitted browser may make
/** @typedef {{problem: string | null, result?: any}} Receipt */
/** @typedef {"open" | "lost" | "shut-out"} Status The last means that the code has changed. */
/** @type {WebSocket} */
let socket
let isPaused = false // the room then says why, so a quiet request need not
/** @type {((receipt: Receipt) => void)[]} */
const unanswered = [] // receipts come in the order of the requests

/**
 * @param {(state: any) => void} onState
 * @param {(status: Status) => void} onStatus
 */
export function connect(onState, onStatus, failures = 0) {
  const address = new URL("tokenwalk-room", document.baseURI)
  address.protocol = address.protocol.replace("http", "ws")
  socket = new WebSocket(address)
  socket.onopen = () => {
    failures = 0
    onStatus("open")
  }
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data)
    if (message.receipt) unanswered.shift()(message)
    else {
      isPaused = message.isPaused
      onState(message)
    }
  }
  socket.onclose = async () => {
    for (const answer of unanswered.splice(0)) answer({ problem: LOST })
    onStatus(failures && (await askGate()) === 403 ? "shut-out" : "lost")
    const pause = Math.min(3000, 300 * 2 ** failures) * (0.5 + Math.random()) // not all at once
    setTimeout(() => connect(onState, onStatus, failures + 1), pause)
  }
}

/** A browser does not say why a websocket was refused. This gives an HTTP status, or 0. */
const askGate = (options = {}) =>
  fetch(new URL(GATE, document.baseURI), { signal: AbortSignal.timeout(5000), ...options }).then(
    (response) => response.status,
    () => 0,
  )

/** Whether the code has let this browser in. The next attempt to connect then succeeds. */
export async function join(code) {
  const status = await askGate({ method: "POST", body: new URLSearchParams({ join: code }) })
  const problems = {
    0: LOST,
    403: "That is not this class's code.",
    429: "Too many wrong codes came from this network. Try again in a few seconds.",
  }
  if (status in problems) toast(problems[status])
  return !(status in problems)
}

export const isOpen = () => socket?.readyState === WebSocket.OPEN

/**
 * If the room has not done it, a note says why.
 * @param {object} request
 * @returns {Promise<Receipt>}
 */
export async function ask(request, isQuiet = false) {
  const receipt = await new Promise((answer) => {
    if (!isOpen()) return answer({ problem: LOST })
    unanswered.push(answer)
    socket.send(JSON.stringify(request))
  })
  if (receipt.problem && !(isQuiet && (receipt.problem === LOST || isPaused)))
    toast(receipt.problem)
  return receipt
}

/** Whether the room has done it. */
export const send = async (request, isQuiet = false) => !(await ask(request, isQuiet)).problem
