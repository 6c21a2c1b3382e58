// What waits for a person: permission requests, questions, plans, approvals and finished work.

import { act, announce, call } from "./api.js"
import { button, byId, confirmed, element, showList, toast } from "./page.js"
import { drawRequest } from "./request.js"
import { openRun } from "./run.js"
import { stateName } from "./words.js"

const ASKING = { permission: "Asks for permission", question: "Has a question", plan: "Has a plan" }

export function showAttention({ approvals, runs }) {
  // Only what a card shows is compared, so that a half-typed reply survives a change to the rest of its run.
  const asking = runs
    .filter((run) => run.request)
    .map(({ id, title, archived, request }) => ({ id, title, archived, request }))
  const items = [...asking, ...approvals, ...runs.filter((run) => !run.request)]
  // Each request gets a card of its own, so that focus never passes from one Allow to the next.
  showList(
    byId("attention-list"),
    items,
    (item) => item.request?.id ?? item.id,
    (item) => (item.digest ? drawApproval : item.request ? drawAsking : drawFinished)(item),
  )
  byId("attention").hidden = items.length === 0
  byId("attention-count").textContent = items.length
  return items.length
}

function card(state, what, title, ...body) {
  return element(
    "li",
    { class: state === "waiting" ? "panel card asking" : "panel card", "aria-label": `${title}: ${what}` },
    element("header", {}, element("h3", {}, title), element("strong", { class: `state ${state}` }, what)),
    ...body,
  )
}

const buttons = (...each) => element("div", { class: "line" }, ...each)

function drawApproval({ job, request }) {
  const approve = () => act("Approved.", "POST", `/schedules/${job}/approve`, { digest: request.id })
  return card(
    "waiting",
    "Wants approval",
    `A model's request for job ${job}`,
    drawRequest(request),
    buttons(
      request.whole && button("Approve", approve, { class: "primary" }),
      button("Reject", () => act("Rejected and deleted.", "DELETE", `/schedules/${job}`)),
    ),
  )
}

function drawAsking(run) {
  const { id, kind, whole } = run.request
  const answer = (text, words) =>
    act("Answered.", "POST", `/runs/${run.id}/answer`, { answer: text, request: id, words })
  const reply = element("input", {
    "aria-label": "Your reply",
    placeholder: kind === "plan" ? "Your reply. It also goes with Allow or Deny" : "Your reply",
    required: true,
    "data-control": "reply",
  })
  const mayReply = whole || kind === "question"
  const onsubmit = (event) => [event.preventDefault(), mayReply && answer(reply.value)]
  const verdict = (text) => () => answer(text, reply.value.trim() || undefined)
  return card(
    "waiting",
    ASKING[kind],
    run.title,
    drawRequest(run.request),
    kind !== "permission" &&
      element("form", { class: "reply", onsubmit }, reply, mayReply && element("button", {}, "Send")),
    buttons(
      kind !== "question" && [
        whole && button("Allow", verdict("allow"), { class: "primary" }),
        button("Deny", verdict("deny")),
      ],
      runButtons(run),
    ),
  )
}

function drawFinished(run) {
  const lines = [
    run.summary,
    run.reason,
    run.kept && `Files kept in ${run.kept}`,
    run.refs?.length && `Other commits are under ${run.refs.join(", ")}`,
  ]
  return card(
    run.state,
    run.state === "done" ? "Finished with work" : stateName(run.state),
    run.title,
    element("pre", { class: "summary", tabindex: 0 }, lines.filter(Boolean).join("\n")),
    buttons(runButtons(run)),
  )
}

const runButtons = (run) => [
  run.archived === false && button("Archive", () => archive(run), { class: run.request && "quiet" }),
  button("Transcript", () => openRun(run.id, run.title), { class: "quiet" }),
]

async function archive(run) {
  const path = `/runs/${run.id}/archive`
  try {
    announce("Archived.", await call("POST", path, {}))
  } catch (error) {
    if (!error.message.includes("uncommitted changes")) return toast(error.message, true)
    const text = "It has uncommitted changes. They will be committed first, to a branch of wakeloop's own."
    if (await confirmed("Archive this run?", text, "Save and archive"))
      await act("Archived.", "POST", path, { save: true })
  }
}
