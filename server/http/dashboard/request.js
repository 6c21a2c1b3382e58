// A request, drawn whole. Nothing scrolls or is cut, so the buttons that answer it come after its last line.

import { element } from "./page.js"
import { plural } from "./words.js"

const NAMES = { command: "Command", diff: "Change", plan: "Plan" }
const LONG_LINES = 20
const LONG_CHARACTERS = 2000
// More elements than this would freeze the page, so the rest is plain text.
const MOST_NUMBERED_LINES = 5000

export function drawRequest({ kind, title, parts, whole }) {
  const text = parts.map((part) => part.text).join("\n") || title
  const lines = linesOf(text).length
  const size = lines > LONG_LINES ? plural(lines, "line") : plural(text.length, "character")
  const isLong = lines > LONG_LINES || text.length > LONG_CHARACTERS
  return [
    ["permission", "approval"].includes(kind) && element("p", { class: "request-title" }, title),
    isLong && element("p", { class: "caution" }, `This is long: ${size}. Read to its end, where you can answer.`),
    ...parts.map(drawPart),
    !whole &&
      kind !== "question" &&
      element("p", { class: "caution" }, "This is not all that it asks for, so it cannot be allowed."),
  ].filter(Boolean)
}

const linesOf = (text) => text.split(/(?<=\n)/)

function drawPart({ type, label, text }) {
  const caption = label || NAMES[type]
  const body = type === "command" || type === "diff" ? drawLines(type, linesOf(text)) : text
  return element(
    "figure",
    { class: `part ${type}` },
    caption && element("figcaption", {}, caption),
    element("pre", {}, body),
  )
}

function drawLines(type, lines) {
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"))
  const kindOf = (line, place) =>
    place < firstHunk || line.startsWith("@@") ? "heading" : { "+": "added", "-": "removed" }[line[0]]
  return [
    ...lines
      .slice(0, MOST_NUMBERED_LINES)
      .map((line, place) => element("span", { class: type === "diff" && kindOf(line, place) }, line)),
    lines.slice(MOST_NUMBERED_LINES).join(""),
  ]
}
