// What waits for a person: permission requests, questions, plans, approvals and finished work.

import { act, announce, call } from "./api.js"
import { button, byId, confirmed, element, showList, toast } from "./page.js"
import { openRun } from "./run.js"
import { stateName } from "./words.js"

const ASKING = { permission: "Asks for permission", question: "Has a question", plan: "Has a plan" }

export function showAttention({ approvals, runs }) {
  const items = [...runs.filter((run) => run.asking), ...approvals, ...runs.filter((run) => !run.asking)]
  showList(
    byId("attention-list"),
    items,
    (item) => item.id ?? item.job,
    (item) => (item.digest ? drawApproval : drawRun)(item),
  )
  byId("attention").hidden = items.length === 0
  byId("attention-count").textContent = items.length
  document.title = items.length ? `(${items.length}) wakeloop` : "wakeloop"
}

function card(kind, what, title, text, ...controls) {
  return element(
    "li",
    { class: "panel card", "aria-label": `${title}: ${what}` },
    element("header", {}, element("h3", {}, title), element("strong", { class: `state ${kind}` }, what)),
    element("pre", { tabindex: 0 }, text),
    controls,
  )
}

function drawApproval({ job, description, digest }) {
  const approve = button("Approve", () => act("Approved.", "POST", `/schedules/${job}/approve`, { digest }), {
    class: "primary",
  })
  const reject = button("Reject", () => act("Rejected and deleted.", "DELETE", `/schedules/${job}`))
  return card(
    "waiting",
    "Wants approval",
    "A model's request",
    description,
    element("div", { class: "line" }, approve, reject),
  )
}

function drawRun(run) {
  const answer = (text) => act("Answered.", "POST", `/runs/${run.id}/answer`, { answer: text, asked: run.asked })
  const verdicts = [button("Allow", () => answer("allow"), { class: "primary" }), button("Deny", () => answer("deny"))]
  const archiveButton =
    run.archived === false && button("Archive", () => archive(run), { class: run.asking && "quiet" })
  const transcript = button("Transcript", () => openRun(run.id, run.title), { class: "quiet" })
  const controls = element(
    "div",
    { class: "line" },
    ["permission", "plan"].includes(run.asking) && verdicts,
    archiveButton,
    transcript,
  )
  if (!run.asking) {
    const text = [run.summary, run.reason].filter(Boolean).join("\n")
    return card(
      run.state,
      run.state === "done" ? "Finished with work" : stateName(run.state),
      run.title,
      text,
      controls,
    )
  }
  const reply = element("input", {
    "aria-label": "Your reply",
    placeholder: "Your reply",
    required: true,
    "data-control": "reply",
  })
  const onsubmit = (event) => [event.preventDefault(), answer(reply.value)]
  const form =
    run.asking !== "permission" && element("form", { class: "reply", onsubmit }, reply, element("button", {}, "Send"))
  return card("waiting", ASKING[run.asking], run.title, run.question, form, controls)
}

async function archive(run) {
  const path = `/runs/${run.id}/archive`
  try {
    announce("Archived.", await call("POST", path, {}))
  } catch (error) {
    if (!error.message.includes("uncommitted changes")) return toast(error.message, true)
    const text = `It has uncommitted changes. They will be committed to ${run.branch} first.`
    if (await confirmed("Archive this run?", text, "Save and archive"))
      await act("Archived.", "POST", path, { save: true })
  }
}
