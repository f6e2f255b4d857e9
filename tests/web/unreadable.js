// Lists the text in a page's picture that overprints other text, or is cut off. Text that can be
// scrolled to, or that ends in an ellipsis, is not cut off.
export default function unreadable() {
  const SLACK = 1.5 // pixels
  const faults = []
  const pieces = []
  const picture = document.querySelector(".stage-row")
  const walker = document.createTreeWalker(picture, NodeFilter.SHOW_TEXT)
  while (walker.nextNode()) {
    const node = walker.currentNode
    const owner = node.parentElement.closest("text") ?? node.parentElement
    const isShown = owner.checkVisibility({ opacityProperty: true, visibilityProperty: true })
    const isDecoration = owner.closest("title, style, option, textarea, .hoverlayer")
    const isForScreenReaders = getComputedStyle(owner).clipPath === "inset(50%)"
    if (!node.data.trim() || !isShown || isDecoration || isForScreenReaders) continue
    const matrix = owner.getScreenCTM?.()
    const range = document.createRange()
    range.selectNodeContents(node)
    for (const whole of range.getClientRects()) {
      const isTurned = matrix && Math.abs(matrix.b) > 0.01
      const margin = isTurned ? 3 : 0.22 * whole.height // a line is higher than its letters
      const { left, right } = whole
      const box = { left, right, top: whole.top + margin, bottom: whole.bottom - margin }
      if (!whole.width || !visiblePart(owner, box, node.data)) continue
      pieces.push({
        owner,
        text: node.data,
        outline: isTurned ? turned(owner, matrix) : corners(box),
      })
    }
  }

  function visiblePart(owner, box, text) {
    for (let parent = owner; parent !== document.body; parent = parent.parentElement) {
      const style = getComputedStyle(parent)
      if (parent.ownerSVGElement || (style.display === "inline" && !parent.matches("svg"))) continue
      const frame = parent.getBoundingClientRect()
      for (const [overflow, low, high] of [
        [style.overflowX, "left", "right"],
        [style.overflowY, "top", "bottom"],
      ]) {
        if (overflow === "visible") continue
        const isCut = box[low] < frame[low] - SLACK || box[high] > frame[high] + SLACK
        const isMeant = /auto|scroll/.test(overflow) || style.textOverflow === "ellipsis"
        if (isCut && !isMeant) faults.push(`cut off: ${text}`)
        box[low] = Math.max(box[low], frame[low])
        box[high] = Math.min(box[high], frame[high])
        if (box[high] <= box[low]) return false
      }
    }
    return true
  }

  function corners({ left, right, top, bottom }) {
    return [left, right, right, left].map((x, i) => new DOMPoint(x, i < 2 ? top : bottom))
  }

  function turned(text, matrix) {
    const { x, y, width, height } = text.getBBox()
    const box = { left: x, right: x + width, top: y + 0.22 * height, bottom: y + 0.78 * height }
    return corners(box).map((point) => point.matrixTransform(matrix))
  }

  /** Two rectangles overlap unless the direction of one of their sides separates them. */
  function overlap(a, b) {
    return [a, b].every((shape) =>
      [1, 3].every((i) => {
        const [dx, dy] = [shape[i].x - shape[0].x, shape[i].y - shape[0].y]
        const [p, q] = [a, b].map((s) =>
          s.map(({ x, y }) => (x * dx + y * dy) / Math.hypot(dx, dy)),
        )
        return (
          Math.min(Math.max(...p), Math.max(...q)) - Math.max(Math.min(...p), Math.min(...q)) >
          SLACK
        )
      }),
    )
  }

  pieces.forEach((one, i) => {
    for (const other of pieces.slice(0, i)) {
      if (one.owner !== other.owner && overlap(one.outline, other.outline)) {
        faults.push(`overprinted: ${other.text} | ${one.text}`)
      }
    }
  })
  const below = document.querySelector(".finding").getBoundingClientRect().top
  for (const { text, outline } of pieces) {
    if (outline.every(({ y }) => y > below)) faults.push(`below the picture: ${text}`)
  }
  return [...new Set(faults)]
}
