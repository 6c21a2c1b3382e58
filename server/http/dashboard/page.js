// Building and updating the page. Text is only ever set as text.

export const byId = (id) => document.getElementById(id)

export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag)
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value)
    else if (value !== false && value != null) made.setAttribute(name, value === true ? "" : value)
  }
  made.append(...children.flat().filter(Boolean))
  return made
}

// Redraw only the items that changed, so that a live update takes neither focus nor a half-typed reply.
export function showList(list, items, keyOf, draw) {
  const focused = document.activeElement
  const old = new Map([...list.children].map((child) => [child.dataset.key, child]))
  const wanted = items.map((item) => {
    const [key, data] = [keyOf(item), JSON.stringify(item)]
    if (old.get(key)?.shown === data) return old.get(key)
    const drawn = Object.assign(draw(item), { shown: data })
    drawn.dataset.key = key
    return drawn
  })
  const focusedKey = list.contains(focused) && focused.closest("[data-key]")?.dataset.key
  for (const child of old.values()) if (!wanted.includes(child)) child.remove()
  wanted.forEach(
    (child, index) => list.children[index] === child || list.insertBefore(child, list.children[index] ?? null),
  )
  if (focusedKey && document.activeElement !== focused) {
    const controls = wanted.find((child) => child.dataset.key === focusedKey)?.querySelectorAll("[data-control]") ?? []
    ;[...controls].find((control) => control.dataset.control === focused.dataset.control)?.focus()
  }
}

export const button = (label, onclick, more = {}) =>
  element("button", { "data-control": label, onclick, ...more }, label)

let toastTimer
export function toast(text, isError = false) {
  Object.assign(byId("toast"), { textContent: text, className: isError ? "shown failed" : "shown" })
  clearTimeout(toastTimer)
  toastTimer = setTimeout(() => (byId("toast").className = ""), 3000 + text.length * 50)
}

export function confirmed(title, text, verb) {
  const dialog = byId("confirm")
  byId("confirm-title").textContent = title
  byId("confirm-text").textContent = text
  byId("confirm-yes").textContent = verb
  dialog.returnValue = ""
  dialog.showModal()
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }),
  )
}
