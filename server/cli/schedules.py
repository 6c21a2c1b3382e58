"""Commands that add schedules, and that answer what runs and models ask for."""

import os
import shlex
import sys
from argparse import Namespace
from dataclasses import fields
from functools import partial

from ...scheduler.access import approvals
from ...scheduler.errors import Refusal, shown
from ...scheduler.reports.views import run_details
from ...scheduler.schedules import agent_runs, archiving, editing, servers
from ...scheduler.schedules.editing import Draft
from ...scheduler.services import Services
from ...scheduler.store.records import Job
from ...scheduler.text import printable
from ...scheduler.watches.checks import first_check
from ..wiring import with_store
from .jobs import report_job
from .output import ask, report


def _draft(arguments: Namespace) -> Draft:
    given = {field.name: getattr(arguments, field.name) for field in fields(Draft)}
    try:
        given["watch"] = None if arguments.watch is None else shlex.split(arguments.watch)
    except ValueError as error:
        raise Refusal(f"--watch {shown(arguments.watch)} cannot be split into words: {error}.") from None
    if operators := {"|", "||", "&&", ";", ">", "<"} & set(given["watch"] or ()):
        raise Refusal(f"--watch uses no shell, so {operators.pop()} would be a plain word. Write it as: sh -c '...'")
    given["repo"] = arguments.repo and os.path.abspath(os.path.expanduser(arguments.repo))
    return Draft(**given)


def _first_check(s: Services, job: Job, *, seen: bool) -> list[str]:
    if not job.watched:
        return []
    import anyio

    return list(filter(None, [anyio.run(partial(first_check, s, job, seen=seen))]))


@with_store
def add(s: Services, arguments: Namespace) -> None:
    job, notes = editing.add(s, _draft(arguments))
    report_job(s, arguments, "Added", job, notes + _first_check(s, job, seen=True))


@with_store
def edit(s: Services, arguments: Namespace) -> None:
    draft = _draft(arguments)
    if draft == Draft() and not arguments.no_expiry:
        raise Refusal("Nothing to change was given. `wakeloop edit --help` lists the options.")
    job, notes = editing.edit(s, arguments.job, draft, lift_expiry=arguments.no_expiry)
    if draft.watch or draft.watch_files:
        notes += _first_check(s, job, seen=True)
    report_job(s, arguments, "Changed", job, notes)


@with_store
def archive(s: Services, arguments: Namespace) -> None:
    run, branch = archiving.archive(s, arguments.run, save=arguments.save)
    kept = f" Its work is on the branch {branch}." if branch else ""
    report(arguments.json, run_details(s, [run])[0], f"Archived {run.id}.{kept}")


@with_store
def answer(s: Services, arguments: Namespace) -> None:
    run, waiting = agent_runs.waiting_question(s, arguments.run)
    reply: str | None = arguments.reply
    if reply is None:
        choices = {"permission": "allow or deny", "plan": "allow, deny, or what to change"}.get(
            waiting.asking or "", "your reply"
        )
        report(arguments.json, run_details(s, [run])[0], *(waiting.question or "").splitlines())
        if arguments.json:
            return
        if not sys.stdin.isatty():
            print(f"\nTo answer, run `wakeloop answer {run.id} ANSWER` with {choices}.")
            return
        try:
            reply = input(f"\nType {choices}: ")
        except EOFError:
            raise Refusal("No answer was given, so the run goes on waiting.") from None
    run = agent_runs.answer(s, run.id, reply, waiting.asked)
    report(arguments.json, run_details(s, [run])[0], f"Answered {run.id}.", *servers.serving_notes(s))


@with_store
def approve(s: Services, arguments: Namespace) -> None:
    request = approvals.pending(s, arguments.job)
    print(*map(printable, request.description.splitlines()), sep="\n", file=sys.stderr if arguments.json else None)
    # A schedule starts attended, so naming it is consent enough. A command runs unasked, so it takes a yes.
    if not arguments.yes and (request.pin is not None or sys.stdin.isatty()) and not ask("Approve?"):
        raise Refusal(f"Job {request.job.id} was not approved. Type y at a terminal, or add --yes in a script.")
    job = approvals.approve(s, request)
    # The model has not seen this result, so its first slot still tells it.
    report_job(s, arguments, "Approved", job, _first_check(s, job, seen=False))


@with_store
def background(s: Services, arguments: Namespace) -> None:
    from ...scheduler.schedules.background import send_to_background

    conversation, notes = send_to_background(s, arguments.conversation)
    done = f"`wakeloop serve` continues {conversation.id} while no host has it open, until it is opened again."
    report(arguments.json, {"conversation": conversation.id, "notes": notes}, done, *notes)
