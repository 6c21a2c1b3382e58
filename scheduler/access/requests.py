"""What a person must answer. One stored request serves the host's dialog, the command line and the dashboard."""

from dataclasses import replace
from hashlib import blake2s

from ..services import Services
from ..store.content import Content, Part
from ..store.records import Request, RequestKind
from ..text import storable, visible

ALLOW, DENY = "allow", "deny"
LONGEST = 1_000_000
"""Characters. A longer request is cut, and can then only be denied."""
LONGEST_NOTIFIED = 200
_CUT = f"[The rest is not shown: it is over {LONGEST:,} characters.]"


def fingerprint(content: Content, unseen: object = None) -> str:
    """`unseen` is what an answer also depends on, such as the content of a script."""
    return blake2s(ascii((content, unseen)).encode(), digest_size=16).hexdigest()


def open_request(
    s: Services, job_id: str, run_id: str | None, kind: RequestKind, content: Content, unseen: object = None
) -> Request:
    shown = as_shown(kind, content)
    request_id, mark = s.store.requests.new_id(), fingerprint(content, unseen)
    request = s.store.insert(Request(request_id, job_id, run_id, kind, shown.title, shown.whole, mark, s.clock.now()))
    s.store.requests.add_parts(request.id, shown.parts)
    return request


def as_shown(kind: RequestKind, content: Content) -> Content:
    return _made_visible(kind, _within_limit(content))


def settle(s: Services, request: Request, answer: str) -> None:
    request.answer, request.closed_at = answer, s.clock.now()
    s.store.save(request)


def content_of(s: Services, request: Request) -> Content:
    return _made_visible(
        request.kind, Content(request.title, tuple(s.store.requests.parts_of(request.id)), request.whole)
    )


def as_text(content: Content) -> str:
    """Each part's lines are set in, so that none can pass for a heading or for our own words."""
    if not content.title:
        lines = [part.text for part in content.parts]
    else:
        lines = [content.title]
        for part in content.parts:
            lines += [f"{part.label or part.type.capitalize()}:", *(f"  {line}" for line in part.text.split("\n"))]
    if not content.whole:
        lines.append("This is not all that it asks for, so it cannot be allowed.")
    return "\n".join(lines)


def as_notification(kind: RequestKind, content: Content) -> str:
    """All of it or none, because the start of a command says nothing of its end."""
    text = as_text(content)
    if len(text) <= LONGEST_NOTIFIED:
        return text
    if kind == "question":
        return f"...{text[-LONGEST_NOTIFIED:]}"
    lines = text.count("\n") + 1
    return f"it is too long to show here ({lines:,} line{'s' * (lines > 1)}); read it before you answer."


def _within_limit(content: Content) -> Content:
    title = content.title[:LONGEST]
    room, parts = LONGEST - len(content.title), list[Part]()
    for part in content.parts:
        if room >= 0:
            parts.append(Part(part.type, part.text[:room], part.label[:room]))
        room -= len(part.text) + len(part.label) + 1
    return content if room >= 0 else Content(title, (*parts, Part("text", _CUT)), whole=False)


def _made_visible(kind: RequestKind, content: Content) -> Content:
    if kind == "question":  # An answer to it allows nothing.
        return Content("", tuple(replace(part, text=storable(part.text)) for part in content.parts))

    def one_line(text: str) -> str:
        return visible(text).replace("\n", "\\n")

    parts = tuple(Part(part.type, visible(part.text), one_line(part.label)) for part in content.parts)
    return replace(content, title=one_line(content.title), parts=parts)
