// Light or dark, and the size of the screen. The colours come from viz/theme.py.
const STORED = "tokenwalk-theme"
const system = matchMedia("(prefers-color-scheme: dark)")
let palette = {}
let dark = (localStorage.getItem(STORED) ?? (system.matches ? "dark" : "light")) === "dark"

export const colour = (name) => palette[name][dark ? 1 : 0]

export function applyTheme(colours = palette) {
  palette = colours
  const page = document.documentElement
  page.dataset.theme = dark ? "dark" : "light"
  for (const name in palette) page.style.setProperty(`--${name}`, colour(name))
}

export function toggleTheme() {
  dark = !dark
  localStorage.setItem(STORED, dark ? "dark" : "light")
  applyTheme()
}

/** A figure's JSON, which is written in the light colours, in the colours of the moment. */
export function recoloured(json) {
  if (!dark) return json
  const darker = Object.fromEntries(Object.values(palette))
  return json.replace(/#[0-9A-F]{6}/g, (light) => darker[light] ?? light)
}

/** Pages are laid out for 1280 × 720. On a larger screen all of it grows, for the back row. */
export function fitToWindow(root) {
  const [width, height] = root.querySelector(".presenting") ? [1120, 630] : [1280, 720]
  root.style.setProperty("--scale", Math.max(1, Math.min(innerWidth / width, innerHeight / height)))
}
