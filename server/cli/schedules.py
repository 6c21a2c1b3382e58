"""Commands that add schedules, and that answer what runs and models ask for."""

import os
import shlex
import sys
from argparse import Namespace
from dataclasses import fields
from typing import TextIO

from ...scheduler.access import approvals, requests
from ...scheduler.errors import Refusal, shown
from ...scheduler.jobs.steering import serving_notes
from ...scheduler.reports.views import run_details
from ...scheduler.schedules import archiving, asking, editing
from ...scheduler.schedules.editing import Draft
from ...scheduler.services import Services
from ...scheduler.store.records import Job, Request
from ...scheduler.text import visible
from ...scheduler.watches import checks
from ..wiring import with_store
from .jobs import report_job
from .output import ask, report

_CHOICES = {"permission": "allow or deny", "plan": "allow, deny, or what to change"}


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
    if (watch := checks.unchecked(s, job, seen=seen)) is None:
        return []
    import anyio

    result, shown_result = anyio.run(checks.check_first, s, watch, job.project)
    checks.record_first(s, job.id, result, seen=seen)
    return [shown_result]


@with_store
def add(s: Services, arguments: Namespace) -> None:
    job, notes = editing.add(s, editing.checked_new(s, _draft(arguments)))
    report_job(s, arguments, "Added", job, notes + _first_check(s, job, seen=True))


@with_store
def edit(s: Services, arguments: Namespace) -> None:
    draft = _draft(arguments)
    if draft == Draft() and not arguments.no_expiry:
        raise Refusal("Nothing to change was given. `wakeloop edit --help` lists the options.")
    job, notes = editing.edit(s, arguments.job, draft, lift_expiry=arguments.no_expiry)
    if draft.watch or draft.watch_files or draft.repo:
        notes += _first_check(s, job, seen=True)
    report_job(s, arguments, "Changed", job, notes)


@with_store
def archive(s: Services, arguments: Namespace) -> None:
    run, notes = archiving.archive(s, arguments.run, save=arguments.save)
    report(arguments.json, run_details(s, [run], notes)[0], f"Archived {run.id}.", *notes)


@with_store
def answer(s: Services, arguments: Namespace) -> None:
    run, request = asking.waiting_request(s, arguments.run, arguments.request)
    reply: str | None = arguments.reply
    if reply is None:
        if arguments.json:
            return report(True, run_details(s, [run])[0])
        _show(s, request, sys.stdout)
        choices = _CHOICES.get(request.kind, "your reply") if request.whole else "deny"
        if not sys.stdin.isatty():
            return print(f"\nTo answer, run `wakeloop answer {run.id} --request {request.id} ANSWER` with {choices}.")
        try:
            reply = input(f"\nType {choices}: ")
        except EOFError:
            raise Refusal("No answer was given, so the run goes on waiting.") from None
    run = asking.answer(s, run.id, reply, request_id=request.id, words=arguments.words or "")
    notes = serving_notes(s)
    if arguments.reply and not (arguments.json or arguments.request) and request.id != arguments.run:
        _show(s, request, sys.stdout)  # The answer named no request, so say which one it went to.
    return report(
        arguments.json, run_details(s, [run], notes)[0], f"Answered request {request.id} of run {run.id}.", *notes
    )


def _show(s: Services, request: Request, stream: TextIO) -> None:
    print(visible(requests.as_text(requests.content_of(s, request))), file=stream)


@with_store
def approve(s: Services, arguments: Namespace) -> None:
    job, request, _, pin, _ = approvals.pending(s, arguments.job)
    if arguments.request not in (None, request.id):
        raise Refusal(
            f"What job {job.id} asks for has changed since request {shown(arguments.request)}. Read it again."
        )
    _show(s, request, sys.stderr if arguments.json else sys.stdout)
    # A schedule starts attended, so naming it is consent enough. A command runs unasked, so it takes a yes.
    if not arguments.yes and (pin is not None or sys.stdin.isatty()) and not ask("Approve?"):
        raise Refusal(
            f"Job {job.id} was not approved. Type y at a terminal, or in a script add --yes --request {request.id}."
        )
    job, notes = approvals.approve(s, job.id, request.id)
    # The model has not seen this result, so its first slot still tells it.
    report_job(s, arguments, "Approved", job, notes + _first_check(s, job, seen=False))


@with_store
def background(s: Services, arguments: Namespace) -> None:
    from ...scheduler.schedules.background import send_to_background

    conversation, notes = send_to_background(s, arguments.conversation)
    done = f"`wakeloop serve` continues {conversation.id} while no host has it open, until it is opened again."
    report(arguments.json, {"conversation": conversation.id, "notes": notes}, done, *notes)
