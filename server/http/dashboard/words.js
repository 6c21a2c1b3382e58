// Times and states as people read them.

const relative = new Intl.RelativeTimeFormat("en", { numeric: "always" })
const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
]
const STATES = { noop: "Nothing to do", started: "Working", waiting: "Needs you", due: "Due", held: "Held" }

export const stateName = (state) => STATES[state] ?? state[0].toUpperCase() + state.slice(1)
export const folderName = (path) => path.split("/").filter(Boolean).at(-1) ?? path
export const plural = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`

export function fromNow(time) {
  const seconds = (new Date(time) - Date.now()) / 1000
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? []
  if (!unit) return seconds > 0 ? "in under a minute" : "just now"
  return relative.format(Math.round(seconds / size), unit)
}

// On the job's own clock, which is the one that its cadence names.
export function onTheClock(time) {
  const day = new Date(`${time.slice(0, 10)}T00:00Z`)
  const format = { weekday: "short", day: "numeric", month: "short", timeZone: "UTC" }
  return `${day.toLocaleDateString("en-GB", format).replace(",", "")}, ${time.slice(11, 16)}`
}
