// Takes each reply from the server and puts it on screen.
import { drawCharts, loadPlotly } from "./charts.js"
import { buttonReleased, listenToClicks, replayClicks } from "./clicks.js"
import { NO_GUIDES } from "./commands.js"
import { find, make } from "./dom.js"
import { patch } from "./patch.js"
import { listenToFields, refreshFields } from "./fields.js"
import { listenToKeys } from "./keys.js"
import { accept, connect, settle, state } from "./navigation.js"
import { keepFresh } from "./refresh.js"
import { offerReplacedText } from "./replaced_text.js"
import { showCardTarget, bringIntoView } from "./scrolling.js"
import { local } from "./storage.js"
import { dismissDialogs, explainUnknownPage } from "./streamlit.js"
import { explainTerms } from "./terms.js"
import { applyTheme, fitToWindow } from "./theme.js"

const root = make("div", { className: "tokenwalk" })
const styled = loadStyles()
let shown = null // the tree that is on screen
let shownPage = null

root.classList.toggle("no-guides", Boolean(local.get(NO_GUIDES)))
for (const listen of [listenToClicks, listenToFields, listenToKeys, explainTerms]) listen(root)
addEventListener("resize", () => fitToWindow(root))
for (const first of ["click", "keydown"]) addEventListener(first, loadPlotly, { once: true })
keepFresh(root)
dismissDialogs()

export async function receive({ data, parentElement, setTriggerValue }) {
  connect(root, (post) => setTriggerValue("post", post))
  parentElement.closest("main")?.setAttribute("inert", "") // Streamlit's, which ours covers
  await show(JSON.parse(new TextDecoder().decode(data)))
}

export async function show(reply) {
  const room = reply.invitation && (await import("./room.js"))
  await styled
  await buttonReleased()
  if (!root.isConnected) document.body.append(root)
  if (!accept(reply)) return
  applyTheme(reply.palette)
  document.title = reply.title
  if (reply.waiting && reply.page === shownPage) keepBody(reply.screen)
  if (state.keepsNotices) keepNotices(reply.screen)
  offerReplacedText(reply)
  patch(root, root.firstChild, shown, reply.screen)
  document.querySelector(".splash")?.remove()
  if (!shown) explainUnknownPage(reply.page)
  shown = reply.screen
  shownPage = reply.page
  fitToWindow(root)
  room?.onScreen(root, reply, show)
  refreshFields()
  bringIntoView(root, reply.page)
  await drawCharts(root).catch(reportError) // one chart's fault must not hold up the whole page
  showCardTarget(root) // a live chart has only now got its size
  settle(reply, replayClicks)
}

/** While the engine works, the last picture stays, with the progress bar over it. */
function keepBody(screen) {
  const body = find(screen, "body")
  const last = find(shown, "body")[2].filter(([, { class: kind }]) => kind !== "progress")
  body[2] = [...last, ...body[2]]
}

/** The server says a thing once. It stays until the visitor, not a poll, moves on. */
function keepNotices(screen) {
  const notices = find(screen, "notices")
  const said = find(shown, "notices")[2].filter(([, { class: kind }]) => kind === "message")
  notices[2] = [...new Map([...said, ...notices[2]].map((n) => [JSON.stringify(n), n])).values()]
}

function loadStyles() {
  const link = make("link", { rel: "stylesheet", href: new URL("styles.css", import.meta.url) })
  document.head.append(link)
  return new Promise((done) => {
    link.onload = link.onerror = done
  })
}
