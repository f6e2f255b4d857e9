// Light or dark, and the size of the screen. The colours come from viz/theme.py.
import { local } from "./storage.js"

const STORED = "tokenwalk-theme"
const NARROW = 900 // pixels, up to which narrow.css stacks the parts of a page instead
const system = matchMedia("(prefers-color-scheme: dark)")
let palette = {}
let dark = (local.get(STORED) ?? (system.matches ? "dark" : "light")) === "dark"

export const colour = (name) => palette[name][dark ? 1 : 0]

export function applyTheme(colours = palette) {
  palette = colours
  const page = document.documentElement
  page.dataset.theme = dark ? "dark" : "light"
  for (const name in palette) page.style.setProperty(`--${name}`, colour(name))
}

export function toggleTheme() {
  dark = !dark
  local.set(STORED, dark ? "dark" : "light")
  applyTheme()
}

/** A figure's JSON, which is written in the light colours, in the colours of the moment. */
export function recoloured(json) {
  if (!dark) return json
  const darker = Object.fromEntries(Object.values(palette))
  return json.replace(/#[0-9A-F]{6}/g, (light) => darker[light] ?? light)
}

/** Pages are laid out for 1280 × 720. They grow for the back row, and shrink to fit 1024 × 768. */
export function fitToWindow(root) {
  const [width, height] = root.querySelector(".presenting") ? [1120, 630] : [1280, 720]
  const least = innerWidth > NARROW ? Math.min(1, innerWidth / width) : 1
  const scale = Math.max(least, Math.min(innerWidth / width, innerHeight / height))
  root.style.setProperty("--scale", String(scale))
}
