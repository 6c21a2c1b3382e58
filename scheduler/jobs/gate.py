"""A job's gate: putting a watch on it, and giving a run what the watch saw."""

import json
from dataclasses import dataclass

from ..errors import Refusal, shown
from ..services import WATCHES, Services
from ..store.records import Job, Run, Watch
from ..time.triggers import trigger_of
from . import gate_report, states

MOST_WORDS = 100
LONGEST_COMMAND = 4096
LONGEST_GLOB = 512


@dataclass(frozen=True)
class WatchRequest:
    command: list[str] | None = None
    files: str | None = None

    def __bool__(self) -> bool:
        return bool(self.command or self.files)


def current_watch(s: Services, job: Job) -> WatchRequest:
    watch = s.store.watches.find(job.id) if job.watched else None
    return WatchRequest(watch.words or None, watch.files) if watch else WatchRequest()


def check_gate(job: Job, watch: WatchRequest) -> None:
    command, files = watch.command, watch.files
    if command and files:
        raise Refusal("Give watch or watchFiles, not both. Make two jobs.")
    if watch and not trigger_of(job).recurring:
        raise Refusal(
            "A watch compares one check with the next, so it needs a recurring cron or every. "
            "To run once, leave the watch out or clear it."
        )
    if command and (len(command) > MOST_WORDS or sum(map(len, command)) > LONGEST_COMMAND or "\0" in "".join(command)):
        raise Refusal(
            f"watch {shown(command)} must have at most {MOST_WORDS} words and {LONGEST_COMMAND} characters, "
            "and no NUL. Put the detail in a script."
        )
    if files and (len(files) > LONGEST_GLOB or not files.isprintable()):
        raise Refusal(f"watchFiles {shown(files)} must be one line of at most {LONGEST_GLOB} characters.")


def set_watch(s: Services, job: Job, wanted: WatchRequest, *, by_model: bool) -> None:
    """Replace the job's watch, which starts afresh. A model's command then waits for approval."""
    if job.watched:
        s.store.watches.delete(job.id)
        s.job_changed(job, topic=WATCHES)
    job.watched = bool(wanted)
    s.store.save(job)
    if not wanted:
        return
    watch = Watch(job.id, files=wanted.files or None, needs_pin=by_model and bool(wanted.command))
    if wanted.command:
        watch.command, watch.program = json.dumps(wanted.command), s.checker.locate(wanted.command[0], job.project)
    else:
        s.checker.check_glob(watch.files or "")
    s.store.insert(watch)
    if watch.needs_pin:
        s.checker.pin(watch, job.project)  # What cannot be pinned is refused before anything is stored.
        if job.state != "unapproved":
            states.move(s, job, "unapproved", "as planned")


def attach_change(s: Services, job: Job, run: Run) -> None:
    """Give a run that is about to be sent the change so far. The ledger undoes this if it does not arrive."""
    if not job.watched:
        return
    watch = s.store.watches.get(job.id)
    if trigger_of(job).has_slots:
        run.payload = gate_report.change(watch.baseline, watch.latest, files=watch.files is not None)
        watch.previous, watch.baseline = watch.baseline, watch.latest
    else:
        run.payload = gate_report.output(watch.latest or "")
        watch.previous, watch.latest = watch.latest, ""
    watch.sent_run = run.id
    s.store.save(watch)
