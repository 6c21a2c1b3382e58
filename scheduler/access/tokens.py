"""Who may reach `wakeloop serve`: named tokens, and the operator's browser. Only digests are stored."""

import re
import secrets
from hashlib import sha256

from ..errors import Missing, Refusal, shown
from ..jobs import steering
from ..services import ACCESS, Services, atomic
from ..store.records import Token, TokenKind
from ..time.durations import DAY, HOUR

LINK_LASTS = HOUR
SESSION_LASTS = 30 * DAY


def _digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()  # The secrets are random, so nothing slower is needed.


def _issue(s: Services, kind: TokenKind, lasts: int | None, name: str | None = None, repo: str | None = None) -> str:
    secret, now = f"wl_{secrets.token_urlsafe(32)}", s.clock.now()
    s.store.insert(Token(s.store.tokens.new_id(), kind, _digest(secret), now, name, repo, lasts and now + lasts))
    return secret


@atomic
def create(s: Services, name: str, repo: str | None) -> str:
    if not re.fullmatch(r"\w[\w.@-]{0,63}", name):
        raise Refusal(f"The name {shown(name)} must be 1 to 64 letters, digits and . _ @ -, such as ci-bot.")
    if s.store.tokens.by_name(name):
        raise Refusal(f"A token named {name} exists. Revoke it first, or use another name.")
    return _issue(s, "token", None, name, repo)


@atomic
def revoke(s: Services, name: str) -> int:
    """Its jobs end with it, apart from schedules that a person has approved. Returns how many."""
    token = s.store.tokens.by_name(name)
    if token is None:
        raise Missing(f"There is no token {shown(name)}. `wakeloop token list` shows the names.")
    s.store.tokens.delete(token.id)
    ending = [job for job in s.store.jobs.of_token(token.id) if job.target != "agent" or job.state == "unapproved"]
    for job in ending:
        steering.remove(s, job, "user", "its token was revoked")
    s.signal_servers(ACCESS)
    return len(ending)


@atomic
def sign_in_link(s: Services, url: str) -> str:
    return f"{url}/login?code={_issue(s, 'link', LINK_LASTS)}"


@atomic
def sign_in(s: Services, code: str) -> str | None:
    """Spend a link on a session."""
    link = verify(s, code, "link")
    if link is None:
        return None
    s.store.tokens.delete(link.id)
    return _issue(s, "session", SESSION_LASTS)


@atomic
def sign_out_everyone(s: Services) -> None:
    s.store.tokens.delete_browsers()


def verify(s: Services, secret: str, kind: TokenKind) -> Token | None:
    token = s.store.tokens.by_digest(_digest(secret), kind)
    return token if token and (token.expires_at is None or token.expires_at > s.clock.now()) else None


def verify_session(s: Services, cookie: str, page_key: str) -> Token | None:
    """Browsers show a cookie to every port of a host, so the first key that comes with it joins its secret."""
    if page_key and (unbound := verify(s, cookie, "session")):
        _bind(s, unbound.id, _digest(cookie + page_key))
    return verify(s, cookie + page_key, "session")


@atomic
def _bind(s: Services, token_id: str, digest: str) -> None:
    if token := s.store.tokens.find(token_id):
        token.digest = digest
        s.store.save(token)
