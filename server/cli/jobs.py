"""Commands that show and steer jobs."""

from argparse import Namespace
from pathlib import Path

from ...scheduler import history, jobs
from ...scheduler.cadence import Calendar
from ...scheduler.clock import SystemClock
from ...scheduler.core import Scheduler
from ...scheduler.cron_syntax import parse_cron
from ...scheduler.cron_words import describe_cron
from ...scheduler.errors import Refusal
from ...scheduler.instants import find_zone, iso, parse_moment
from ...scheduler.records import Job
from ...scheduler.views import View, job_details, run_details
from ..wiring import user_settings, with_store
from .output import brief, print_json, print_table, report, to_the_second


def upcoming(arguments: Namespace) -> None:
    zone = find_zone(arguments.timezone or user_settings().zone_name)
    calendar = Calendar(parse_cron(arguments.cron), zone)
    slot = parse_moment(arguments.after, zone) if arguments.after else SystemClock().now()
    try:
        times = [iso(slot := calendar.after(slot), zone.key) for _ in range(arguments.count)]
    except (ValueError, OverflowError):
        raise Refusal(f"--count {arguments.count} reaches past the year 9999. Ask for fewer.") from None
    report(arguments.json, times, f"{describe_cron(calendar.cron)} ({zone.key})", *times)


@with_store
def list_jobs(s: Scheduler, arguments: Namespace) -> None:
    listed = job_details(s, jobs.everything(s))
    if arguments.json:
        return print_json(listed)
    rows = (
        (
            job["id"],
            job["status"],
            to_the_second(job["nextFireAt"]),
            brief(job["humanSchedule"], 44),
            job["lastRun"] and job["lastRun"]["state"],
            Path(job["project"]).name,
            brief(job["prompt"], 40),
        )
        for job in listed
    )
    return print_table(("ID", "STATUS", "NEXT", "CADENCE", "LAST", "PROJECT", "PROMPT"), rows, "No jobs.")


@with_store
def list_runs(s: Scheduler, arguments: Namespace) -> None:
    runs = run_details(s, history.recent_runs(s, arguments.job, arguments.limit or (1000 if arguments.json else 50)))
    if arguments.json:
        return print_json(runs)
    rows = (
        (run["id"], run["job"], to_the_second(run["due"]), run["state"], run["route"], _detail(run)) for run in runs
    )
    return print_table(("RUN", "JOB", "DUE", "STATE", "ROUTE", "DETAIL"), rows, "No runs.")


def _detail(run: View) -> str:
    flags = [name for name in ("late", "repeat", "final") if run[name]] + ["by hand"] * run["byHand"]
    counts = [f"{run[name]} {name}" for name in ("missed", "merged") if run[name]]
    return "; ".join(filter(None, [*flags, *counts, run["summary"], run["reason"]]))


@with_store
def delete(s: Scheduler, arguments: Namespace) -> None:
    job, unreceived = jobs.delete(s, arguments.job)
    notes = jobs.unrecalled_notes(s, unreceived)
    report(arguments.json, {"id": job.id, "notes": notes}, f"Deleted {job.id}.", *notes)


@with_store
def pause(s: Scheduler, arguments: Namespace) -> None:
    _report_job(s, arguments, "Paused", jobs.pause(s, arguments.job))


@with_store
def resume(s: Scheduler, arguments: Namespace) -> None:
    _report_job(s, arguments, "Resumed", jobs.resume(s, arguments.job))


@with_store
def edit(s: Scheduler, arguments: Namespace) -> None:
    _report_job(s, arguments, "Lifted the expiry of", jobs.lift_expiry(s, arguments.job))


@with_store
def run_now(s: Scheduler, arguments: Namespace) -> None:
    run, notes = jobs.run_now(s, arguments.job)
    report(
        arguments.json,
        run_details(s, [run])[0] | {"notes": notes},
        f"Run {run.id} of {run.job} is {run.state}.",
        *notes,
    )


def _report_job(s: Scheduler, arguments: Namespace, verb: str, job: Job) -> None:
    [view] = job_details(s, [job])
    following = " It has no slot left, so it has ended." if job.ending else ""
    if view["nextFireAt"]:
        following = f" Next run: {to_the_second(view['nextFireAt'])}."
    report(arguments.json, view, f"{verb} {job.id}.{following}")
