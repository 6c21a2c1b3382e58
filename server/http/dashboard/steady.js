// A card that has just appeared, changed or moved takes no click: the click was meant for what was there before.

const STEADY_MS = 1000
const timers = new WeakMap()
const cards = () => [...document.querySelectorAll(".card")]

// Where its buttons are, on the screen and on the page. Scrolling can keep either the same while the other changes.
function placeOf(card) {
  const { left, bottom } = card.getBoundingClientRect()
  return [left, bottom, bottom + scrollY].map(Math.round).join()
}

export function redrawSteadily(redraw) {
  const before = new Map(cards().map((card) => [card, placeOf(card)]))
  redraw()
  const moved = cards().filter((card) => before.get(card) !== placeOf(card))
  moved.forEach(hold)
}

function hold(card) {
  const mark = (held) => card.querySelectorAll("button").forEach((button) => (button.ariaDisabled = held))
  clearTimeout(timers.get(card))
  mark("true")
  timers.set(
    card,
    setTimeout(() => [timers.delete(card), mark(null)], STEADY_MS),
  )
}

function refuse(event) {
  event.preventDefault()
  event.stopPropagation()
}

function guard(event) {
  const card = event.target.closest(".card")
  if (!card) return
  if (event.type === "keydown") return event.repeat && event.key === "Enter" && refuse(event)
  if (event.type === "click" && !event.target.closest("button")) return
  // `detail` counts the clicks in a row, so a double click is one click however slow it is.
  if (timers.has(card) || event.detail > 1) refuse(event)
}

for (const type of ["click", "submit", "keydown"]) document.addEventListener(type, guard, { capture: true })
