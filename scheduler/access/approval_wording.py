"""All that approving a job allows, in words. They are few, so that a plain watch fits a host's dialog."""

import shlex

from ..errors import Refusal
from ..ports.agents import Launch
from ..ports.watches import Pin
from ..services import Services
from ..store.content import Content, Part
from ..store.records import MICRO, Job, Schedule, Watch
from ..text import printable

PINNED = "You are asked again if any of these changes"
"""The label of the one part that allows nothing, which a small dialog may leave out."""
_UNCHECKED = "with no sandbox and without asking again"


def describe(
    s: Services, job: Job, schedule: Schedule | None, watch: Watch | None, pin: Pin | Refusal | None
) -> Content:
    """`pin` is a refusal if what the command runs cannot be worked out."""
    parts = [Part("text", job.reason, "Why you are asked again")] if job.reason else []
    facts: dict[str, str | int | None] = {}
    if schedule:
        title = f"Start a fresh agent {job.human}, as {job.name!r}?"
        facts |= {"Repo": job.project} | _launch_facts(s, schedule)
    elif job.trigger == "monitor":
        title = f"Keep this running, {_UNCHECKED}?"
    else:
        title = f"Run this {job.human}, {_UNCHECKED}?"
    if watch and watch.command:
        where = f"Watched {_UNCHECKED}, in" if schedule else "In"
        parts.append(Part("command", shlex.join([watch.program or "", *watch.words[1:]]), f"{where} {job.project}"))
    if isinstance(pin, Refusal):
        parts.append(Part("text", str(pin), "Warning"))
    elif pin:
        if pin.runs_project_code:
            parts.append(Part("text", "Assume that it runs project code that the agent can change.", "Warning"))
        parts.append(Part("text", printable(", ".join(pin.files)), PINNED))
    facts |= {"Watched files": watch and watch.files, "Most runs": job.max_runs}
    if job.target == "project":
        facts["Lasts"] = "beyond this conversation"
    if lines := [f"{name}: {printable(str(value))}" for name, value in facts.items() if value]:
        parts.append(Part("text", "\n".join(lines), "Details"))
    return Content(title, (*parts, Part("text", job.prompt, "Prompt")), whole=not isinstance(pin, Refusal))


def _launch_facts(s: Services, schedule: Schedule) -> dict[str, str | int | None]:
    try:
        agent = s.agents.find(Launch.of(schedule), installed=False)
        name, acts = agent.name, agent.notes[0]
    except Refusal as refusal:
        name, acts = schedule.agent, str(refusal)
    return {
        "Agent": name,
        "How it acts": acts,
        "Plan first": "yes" * schedule.plan_first,
        "Model": schedule.model,
        "Effort": schedule.effort,
        "Base": schedule.base,
        "Tokens a day": schedule.daily_tokens,
        "Dollars a day": schedule.daily_microusd and f"{schedule.daily_microusd / MICRO:g}",
    }
