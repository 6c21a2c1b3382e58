"""A run's requests, and a person's answers to them."""

from ..access import requests
from ..access.requests import ALLOW, DENY
from ..errors import Refusal, shown
from ..jobs import ledger
from ..jobs.finding import find_run
from ..services import Services, atomic
from ..store.content import Content
from ..store.records import Request, RequestKind, Run

LONGEST_ANSWER = 65_536
_WANTS = {"permission": "asks for permission", "question": "has a question", "plan": "has a plan to approve"}


@atomic
def ask(s: Services, run_id: str, kind: RequestKind, content: Content) -> Request | None:
    """Leave a run waiting for a person. None if it has ended, so that nobody would see the request."""
    run, agent_run, mark = s.store.runs.get(run_id), s.store.agent_runs.get(run_id), requests.fingerprint(content)
    # The very same request may be stored already: by a commit that seemed to fail, or before a restart.
    stored = s.store.requests.open_for_run(run.id) or s.store.requests.owed_to(run.id)
    if stored and stored.fingerprint == mark:
        return stored
    if run.state == "waiting":  # The agent has given up on its last one.
        ledger.move(s, run, "started")
    if run.state != "started":
        return None
    request = requests.open_request(s, run.job, run.id, kind, content)
    agent_run.asked += 1
    s.store.save(agent_run)
    ledger.move(s, run, "waiting", f"the agent {_WANTS[kind]}")
    what = requests.as_notification(kind, requests.content_of(s, request))
    how = f"wakeloop answer {run.id} --request {request.id}"
    s.announce(s.store.jobs.get(run.job), f"The agent {_WANTS[kind]}: {what}\n{how}")
    s.signal_servers()
    return request


@atomic
def withdraw(s: Services, request: Request) -> None:
    """The agent no longer waits for the answer, so nobody should be asked for one."""
    run, waiting = s.store.runs.get(request.run), s.store.requests.open_for_run(request.run or "")
    if waiting and waiting.id == request.id:
        ledger.move(s, run, "started")


def reread(s: Services, request: Request) -> Request | None:
    return s.store.requests.find(request.id)


@atomic
def mark_passed_on(s: Services, request_id: str) -> None:
    request = s.store.requests.get(request_id)
    request.owed = False
    s.store.save(request)


def waiting_request(s: Services, name: str, request_id: str | None = None) -> tuple[Run, Request]:
    """`name` is a run's id or a request's. Whoever names a request gets that one or none."""
    named = None if s.store.runs.find(name.strip().lower()) else s.store.requests.find(name.strip().lower())
    run = find_run(s, (named and named.run) or name)
    request, wanted = s.store.requests.open_for_run(run.id), request_id or (named and named.id)
    if request is None:
        raise Refusal(
            f"Run {run.id} is {run.state} and has nothing to answer. `wakeloop status` shows which are waiting."
        )
    if wanted and wanted.strip().lower() != request.id:
        raise Refusal(
            f"Request {shown(wanted)} is not the one that waits: run {run.id} has asked something else since. "
            f"Read that first: wakeloop answer {run.id}"
        )
    return run, request


@atomic
def answer(
    s: Services, name: str, reply: str, *, request_id: str | None = None, asked: int | None = None, words: str = ""
) -> Run:
    """`reply` is `allow`, `deny` or any text. `words` go with a verdict. `asked` names a request by its number."""
    run, request = waiting_request(s, name, request_id)
    agent_run, verdict, words = s.store.agent_runs.get(run.id), _as_verdict(reply), words.strip()
    if asked not in (None, agent_run.asked):
        raise Refusal(f"Run {run.id} has asked something else since. Read that first.")
    if not reply.strip() or len(reply) + len(words) > LONGEST_ANSWER or "\0" in reply + words:
        raise Refusal(f"The answer {shown(reply)} must hold 1 to {LONGEST_ANSWER} characters and no NUL.")
    if verdict == ALLOW and not request.whole:
        raise Refusal(f"Request {request.id} cannot be shown whole, so it cannot be allowed. Answer deny.")
    if request.kind == "permission" and (words or verdict not in (ALLOW, DENY)):
        raise Refusal(
            f"Run {run.id} asks for permission, and {shown(words or reply)} is no verdict. Answer allow or deny alone."
        )
    request.owed = request.kind == "permission"
    requests.settle(s, request, verdict if verdict in (ALLOW, DENY) else "text")
    if request.kind == "permission" and agent_run.node:
        ledger.move(s, run, "started")
    elif (request.kind, verdict, words) == ("plan", DENY, ""):
        ledger.drop(s, s.store.jobs.get(run.job), run, "cancelled", "user", "its plan was turned down")
    else:
        if request.kind != "permission":
            agent_run.follow_up = "\n\n".join(filter(None, [_in_words(request.kind, reply), words]))
            agent_run.planning &= verdict != ALLOW
            s.store.save(agent_run)
        run.latest_at = s.clock.now()
        ledger.move(s, run, "due", "answered")
    s.signal_servers()
    return run


def _as_verdict(reply: str) -> str:
    return reply.strip().lower().rstrip(".!")


def _in_words(kind: RequestKind, reply: str) -> str:
    if kind == "plan":
        meanings = {ALLOW: "The plan is approved. Carry it out.", DENY: "The plan is turned down. Do not carry it out."}
    else:
        meanings = {ALLOW: "Yes.", DENY: "No."}
    return meanings.get(_as_verdict(reply), reply)
