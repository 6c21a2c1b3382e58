// What was expected and will not happen.

import { act } from "./api.js"
import { button, byId, element, showList } from "./page.js"
import { openRun } from "./run.js"
import { fromNow } from "./words.js"

export function showNotices(notices) {
  const timed = notices.map((notice) => ({ ...notice, ago: fromNow(notice.at) }))
  showList(byId("notice-list"), timed, (notice) => notice.id, drawNotice)
  byId("notices").hidden = notices.length === 0
  byId("notice-count").textContent = notices.length
}

function drawNotice({ id, job, run, title, text, ago, resolved }) {
  const heading = title ?? "wakeloop"
  const facts = [job && !text.includes(job) && `Job ${job}`, ago, resolved && "has since cleared"]
    .filter(Boolean)
    .join(" · ")
  return element(
    "li",
    { class: resolved ? "panel card notice resolved" : "panel card notice", "aria-label": `${heading}: Notice` },
    element("div", {}, element("p", {}, text), element("p", { class: "soft" }, facts)),
    element(
      "div",
      { class: "line" },
      run && button("Show run", () => openRun(run, heading), { class: "quiet" }),
      button("Dismiss", () => act("Dismissed.", "POST", `/notices/${id}/dismiss`)),
    ),
  )
}
