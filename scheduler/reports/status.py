"""What needs a person, and what is going on."""

from collections.abc import Sequence
from contextlib import suppress

from ..access import approvals
from ..delivery import conversations, upkeep
from ..delivery.overdue import Overdue
from ..errors import Missing
from ..jobs import notices
from ..services import Services
from ..store.records import Notice
from . import history, listing, shapes
from .views import approval_view, job_details, notice_views, run_details

MOST_LISTED = 200
NEXT_LISTED = 5


def attention(s: Services, news: Sequence[Notice], limit: int) -> shapes.Attention:
    pending: list[shapes.PendingApproval] = []
    for job in s.store.jobs.unapproved(limit):
        with suppress(Missing):
            pending.append(approval_view(approvals.pending(s, job.id)))
    runs = run_details(s, history.runs_needing_a_person(s, limit))
    return {"approvals": pending, "runs": runs, "notices": notice_views(s, news)}


def status(s: Services, *, seen_too: bool) -> shapes.Status:
    """Its notices count as shown."""
    conversations.close_abandoned(s)
    Overdue().sweep(s)  # No running process may have been there to notice.
    restart, news = upkeep.outdated_processes(s), notices.take(s, "shown", limit=MOST_LISTED)
    if seen_too:
        news = s.store.notices.newest(100_000, with_dismissed=True)[::-1]
    soonest, _ = listing.overview(s, limit=MOST_LISTED)
    upcoming = [job for job in job_details(s, soonest) if job["nextFireAt"]]
    return {
        **attention(s, news, MOST_LISTED),
        "serving": s.is_served(),
        "disabled": s.settings.disable,
        "restart": restart,
        "waiting": run_details(
            s, sorted(s.store.runs.unstarted(s.clock.now()), key=lambda run: run.due_at)[:MOST_LISTED]
        ),
        "working": run_details(s, s.store.runs.open_in(None, "started")),
        "next": upcoming[:NEXT_LISTED],
    }
