"""Live jobs, a page at a time."""

import re

from ..delivery.conversations import Identity, project_scope
from ..errors import Refusal, shown
from ..jobs import lifecycle
from ..services import Services
from ..store.records import SCHEDULES, Job

PAGE_SIZE = 100
OVERVIEW_CURSOR = r"^([01])-([0-9]{1,15})-([a-z0-9]{8})$"


def page(s: Services, who: Identity, cursor: str | None) -> tuple[list[Job], str | None]:
    """A conversation's jobs, oldest first: unlike due times, that order holds still between pages."""
    created, _, job_id = (cursor or "0-").partition("-")
    if not (created.isascii() and created.isdigit() and len(created) < 16):
        raise Refusal(f"cursor {shown(cursor)} is not a nextCursor from CronList. Leave it out for the first page.")
    after = f"scope = ? AND ending IS NULL AND (created_at, id) > (?, ?) ORDER BY created_at, id LIMIT {PAGE_SIZE + 1}"
    found = [
        job for scope in (who.id, project_scope(who)) for job in s.store.all(Job, after, scope, int(created), job_id)
    ]
    found.sort(key=lambda job: (job.created_at, job.id))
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
    """Every conversation's live jobs, soonest first and paused last, and the cursor of the next page."""
    where, values = "TRUE", list[object]()
    for column, wanted in (("project", project), ("scope", SCHEDULES if schedules_only else None)):
        if wanted is not None:
            where, values = f"{where} AND {column} = ?", [*values, wanted]
    order = "paused, COALESCE(next_at, 0), id"
    if cursor:
        if not (place := re.fullmatch(OVERVIEW_CURSOR, cursor)):
            raise Refusal(
                f"cursor {shown(cursor)} is not a nextCursor from this list. Leave it out for the first page."
            )
        where, values = f"{where} AND ({order}) > (?, ?, ?)", [*values, place[1] == "1", int(place[2]), place[3]]
    found = s.store.all(Job, f"ending IS NULL AND {where} ORDER BY {order} LIMIT ?", *values, limit + 1)
    if looping := _loops_in_their_turn(s, where, values):
        found = sorted(found + looping, key=lambda job: (job.paused, job.next_at or 0, job.id))
    last = found[limit - 1] if len(found) > limit else None
    return found[:limit], last and f"{last.paused:d}-{last.next_at or 0}-{last.id}"


def _loops_in_their_turn(s: Services, where: str, values: list[object]) -> list[Job]:
    busy = "creator IN (SELECT id FROM conversations WHERE node IS NOT NULL AND busy_until > ?)"
    fired = s.store.all(Job, f"kind = 'wakeup' AND ending = 'fired' AND {busy} AND {where}", s.clock.now(), *values)
    return [job for job in fired if lifecycle.is_in_its_turn(s, job)]
