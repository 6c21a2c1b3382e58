// One run: its facts, cost and transcript.

import { call } from "./api.js"
import { byId, element, showList, toast } from "./page.js"
import { onTheClock, stateName } from "./words.js"

const SPEAKERS = { prompt: "Prompt", agent: "Agent", tool: "Tool", person: "You", wakeloop: "wakeloop" }
let openId

export async function openRun(id, title) {
  try {
    draw(await call("GET", `/runs/${(openId = id)}`))
    byId("run-title").textContent = title
    byId("run").showModal()
  } catch (error) {
    toast(error.message, true)
  }
}

export async function refreshRun() {
  if (byId("run").open) draw(await call("GET", `/runs/${openId}`))
}

function draw(run) {
  if (run.id !== openId) return
  const facts = {
    Outcome: stateName(run.state),
    Due: run.due && onTheClock(run.due) + (run.late ? " (ran late)" : ""),
    Agent: run.agent ?? run.route,
    Tokens: run.tokens && run.tokens.toLocaleString(),
    Cost: run.cost && `$${run.cost.toFixed(run.cost < 0.1 ? 4 : 2)}`,
    "Other slots": run.missed + run.merged,
    Run: run.id,
    Branch: run.branch,
    "Files kept in": run.kept,
    "Other commits": run.refs?.join(", "),
    Summary: run.transcript.length && run.state !== "noop" ? null : run.summary,
    Note: run.reason,
  }
  const drawFact = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, String(value)))
  showList(
    byId("run-facts"),
    Object.entries(facts).filter(([, value]) => value),
    ([name]) => name,
    drawFact,
  )
  const drawEntry = ({ speaker, text }) =>
    element("li", { class: speaker }, element("b", {}, SPEAKERS[speaker]), element("pre", {}, text))
  showList(
    byId("transcript"),
    run.transcript.map((entry, place) => ({ ...entry, place })),
    (entry) => String(entry.place),
    drawEntry,
  )
  byId("transcript").hidden = run.transcript.length === 0
}
