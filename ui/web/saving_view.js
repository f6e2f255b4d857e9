// Saves a page's picture with its title and its sentence. Unlike a chart, it is partly HTML, so the
// browser draws a copy of it, with the page's styles, inside an SVG.
import { make } from "./dom.js"
import { fontsInUse, pngOf, save } from "./saving.js"

const MARGIN = 24 // pixels
const STYLE = `.tokenwalk.saved { position: absolute; height: auto; transform: none; padding: ${MARGIN}px }
  .saved :is(main, .screen) { padding: 0; overflow: visible }
  .saved .stage-row { height: auto }
  .saved .savers { display: none }
  .saved * { animation: none !important }`

/** @param {HTMLElement} root */
export async function saveView(root) {
  const fonts = await fontsInUse()
  const sheets = [...document.styleSheets].filter((sheet) => !root.contains(sheet.ownerNode))
  const styles = await Promise.all(sheets.map(sourceOf))
  const copy = document.body.appendChild(copyOf(root))
  const size = { width: copy.offsetWidth, height: copy.offsetHeight }
  copy.prepend(make("style", {}, [...styles, fonts].join("\n")))
  const body = new XMLSerializer().serializeToString(copy)
  copy.remove()
  // The styles ask for the window's width, so the drawing must be as wide as that.
  const [width, height] = [Math.max(innerWidth, size.width), size.height]
  const theme = document.documentElement.dataset.theme
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}"
    data-theme="${theme}"><foreignObject width="100%" height="100%">${body}</foreignObject></svg>`
  const name = root.querySelector("h1").textContent.replace(/[^\p{L}\p{N}]+/gu, " ")
  save(`${name.trim().replaceAll(" ", "-")}.png`, await pngOf(svg, size), "image/png")
}

/** The browser's own text of a rule loses a shorthand that holds a variable, so that is the last resort. */
async function sourceOf(sheet) {
  const written = sheet.href ? await (await fetch(sheet.href)).text() : sheet.ownerNode.textContent
  return written || [...sheet.cssRules].map((rule) => rule.cssText).join("\n")
}

function copyOf(root) {
  const [title, picture, finding] = ["main h1", ".picture", ".finding"].map((x) =>
    root.querySelector(x),
  )
  const drawn = picture.cloneNode(true)
  drawn.style.cssText = `flex:none;width:${picture.offsetWidth}px;height:${picture.offsetHeight}px`
  keepChoices(picture, drawn)
  const main = make(
    "main",
    {},
    make("div", { className: "title" }, title.cloneNode(true)),
    make("div", { className: "stage-row" }, drawn),
    finding.cloneNode(true),
  )
  const screen = make("div", { className: "screen" }, main)
  const copy = make("div", { className: "tokenwalk saved" }, make("style", {}, STYLE), screen)
  copy.style.cssText = document.documentElement.style.cssText // the theme's colours
  copy.style.width = `${picture.offsetWidth + 2 * MARGIN}px`
  return copy
}

/** A choice, a typed text and a box's scrolling are no attributes, so a copy would lose them. */
function keepChoices(picture, drawn) {
  const copies = drawn.querySelectorAll("*")
  picture.querySelectorAll("*").forEach((original, i) => {
    if (original.selected) copies[i].setAttribute("selected", "")
    if (original.matches("textarea")) copies[i].textContent = original.value
    if (!original.scrollTop && !original.scrollLeft) return
    const shift = `${-original.scrollLeft}px ${-original.scrollTop}px`
    for (const child of copies[i].children) child.style.translate = shift
  })
}
