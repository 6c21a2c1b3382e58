"""Put a watch on a job."""

import json
from dataclasses import dataclass

from ..errors import Refusal, shown
from ..services import Services
from ..store.records import Job, Watch

MOST_WORDS = 100
LONGEST_COMMAND = 4096
LONGEST_GLOB = 512


@dataclass(frozen=True)
class WatchRequest:
    command: list[str] | None = None
    files: str | None = None

    def __bool__(self) -> bool:
        return bool(self.command or self.files)


def set_watch(s: Services, job: Job, watching: WatchRequest, *, by_model: bool) -> None:
    """Replace the job's watch. A model's command then waits for approval."""
    command, files = watching.command or None, watching.files or None
    if command and files:
        raise Refusal("Give watch or watchFiles, not both. Make two jobs.")
    if job.watched:
        old = s.store.get(Watch, job.id)
        if (old.words or None, old.files) == (command, files):
            return
        s.store.run("DELETE FROM watches WHERE id = ?", job.id)
        s.store.update(job, watched=False)
    if not watching:
        return
    if job.kind != "monitor" and not job.recurring:
        raise Refusal("A watch compares one check with the next, so it needs a recurring cron or every.")
    watch = Watch(job.id, needs_pin=by_model and command is not None)
    if command:
        if len(command) > MOST_WORDS or sum(map(len, command)) > LONGEST_COMMAND or any("\0" in w for w in command):
            raise Refusal(
                f"watch {shown(command)} must have at most {MOST_WORDS} words and {LONGEST_COMMAND} characters, "
                "and no NUL. Put the detail in a script."
            )
        watch.command, watch.program = json.dumps(command), s.checker.locate(command[0], job.project)
    elif files:
        if len(files) > LONGEST_GLOB or not files.isprintable():
            raise Refusal(f"watchFiles {shown(files)} must be one line of at most {LONGEST_GLOB} characters.")
        s.checker.check_glob(files)
        watch.files = files
    s.store.insert(watch)
    s.store.update(job, watched=True)
    if watch.needs_pin:
        s.store.update(job, paused=True, needs_approval=True)
