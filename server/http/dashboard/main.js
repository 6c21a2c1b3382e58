// Keeps the page up to date.

import { call, changes } from "./api.js"
import { showAttention } from "./attention.js"
import { openEditor, setChoices } from "./editor.js"
import { showJobs } from "./jobs.js"
import { showNotices } from "./notices.js"
import { byId } from "./page.js"
import { refreshRun } from "./run.js"
import { redrawSteadily } from "./steady.js"
import { folderName } from "./words.js"

const REFRESH_MS = 1500
const HIDDEN_REFRESH_MS = 30_000
const CHOICES_LAST_MS = 30_000
const PAGE_SIZE = 50
const filter = byId("repo-filter")
let cursors = [],
  following,
  timer,
  refreshes = 0,
  choicesAt = 0

async function refresh() {
  const number = ++refreshes
  clearTimeout(timer)
  try {
    const query = new URLSearchParams({
      limit: PAGE_SIZE,
      repo: filter.value,
      ...(cursors.length && { cursor: cursors.at(-1) }),
    })
    const [page, attention] = await Promise.all([
      call("GET", `/jobs?${query}`),
      call("GET", "/attention"),
      loadChoices(),
      refreshRun(),
    ])
    if (number !== refreshes) return
    following = page.nextCursor
    redrawSteadily(() => {
      showJobs(page.items)
      showNotices(attention.notices)
      const count = showAttention(attention) + attention.notices.length
      document.title = count ? `(${count}) wakeloop` : "wakeloop"
      byId("previous").hidden = !cursors.length
      byId("following").hidden = !following
      showConnection("Live", true)
    })
  } catch (error) {
    if (number !== refreshes) return
    showConnection(
      error.status === 401 ? "Signed out" : "Reconnecting",
      error.status !== 401 && !byId("scheduled").hidden,
    )
  }
  timer = setTimeout(refresh, document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS)
}

async function loadChoices() {
  if (Date.now() - choicesAt < CHOICES_LAST_MS) return
  const choices = await call("GET", "/choices")
  const repos = [...new Set([...choices.repos, filter.value].filter(Boolean))]
  const isClear = (repo) => repos.filter((other) => folderName(other) === folderName(repo)).length === 1
  const options = [["All", ""], ...repos.map((repo) => [isClear(repo) ? folderName(repo) : repo, repo])]
  choicesAt = Date.now()
  setChoices(choices)
  if (String(options) !== filter.dataset.options) {
    const chosen = filter.value
    filter.replaceChildren(...options.map(([text, value]) => new Option(text, value, false, value === chosen)))
    filter.dataset.options = options
  }
}

function showConnection(state, signedIn) {
  const label = byId("connection")
  if (label.textContent !== state)
    Object.assign(label, { textContent: state, className: state === "Live" ? "live" : "" })
  byId("signed-out").hidden = state !== "Signed out"
  byId("scheduled").hidden = byId("add").hidden = !signedIn
  if (!signedIn) byId("attention").hidden = byId("notices").hidden = true
}

changes.addEventListener("change", () => [(choicesAt = 0), refresh()])
document.addEventListener("visibilitychange", refresh)
filter.addEventListener("change", () => [(cursors = []), refresh()])
byId("previous").addEventListener("click", () => [cursors.pop(), refresh()])
byId("following").addEventListener("click", () => [cursors.at(-1) === following || cursors.push(following), refresh()])
byId("add").addEventListener("click", () => openEditor())
for (const closer of document.querySelectorAll("[data-close]"))
  closer.addEventListener("click", () => closer.closest("dialog").close())
refresh()
