"""Live jobs, a page at a time."""

import re

from ..errors import Refusal, shown
from ..jobs.finding import is_in_its_turn
from ..services import Services
from ..store.queries.jobs import Place
from ..store.records import Identity, Job

PAGE_SIZE = 100
OVERVIEW_CURSOR = r"^([01])-([0-9]{1,15})-([a-z0-9]{8})$"


def page(s: Services, who: Identity, cursor: str | None) -> tuple[list[Job], str | None]:
    """A conversation's jobs, oldest first: unlike due times, that order holds still between pages."""
    created, _, job_id = (cursor or "0-").partition("-")
    if not (created.isascii() and created.isdigit() and len(created) < 16):
        raise Refusal(f"cursor {shown(cursor)} is not a nextCursor from CronList. Leave it out for the first page.")
    found = s.store.jobs.visible_to(who, (int(created), job_id), PAGE_SIZE + 1)
    last = found[PAGE_SIZE - 1] if len(found) > PAGE_SIZE else None
    return found[:PAGE_SIZE], last and f"{last.created_at}-{last.id}"


def overview(
    s: Services,
    project: str | None = None,
    cursor: str | None = None,
    limit: int = 2**31,
    *,
    schedules_only: bool = False,
) -> tuple[list[Job], str | None]:
    """Every conversation's live jobs, soonest first and stopped ones last, and the cursor of the next page."""
    after = None
    if cursor:
        if not (parts := re.fullmatch(OVERVIEW_CURSOR, cursor)):
            raise Refusal(
                f"cursor {shown(cursor)} is not a nextCursor from this list. Leave it out for the first page."
            )
        after = Place(parts[1] == "1", int(parts[2]), parts[3])
    found = s.store.jobs.soonest_first(project, schedules_only, after, limit + 1)
    fired = [] if schedules_only else s.store.jobs.fired_loops_of_busy_conversations(s.clock.now())
    wanted = [job for job in fired if project in (None, job.project) and (after is None or _place(job) > after)]
    if looping := [job for job in wanted if is_in_its_turn(s, job)]:
        found = sorted(found + looping, key=_place)
    return found[:limit], "{:d}-{}-{}".format(*_place(found[limit - 1])) if len(found) > limit else None


def _place(job: Job) -> Place:
    return Place(job.state in ("unapproved", "paused"), job.next_at or 0, job.id)
