"""Who may reach `wakeloop serve`: named tokens, and the operator's browser. Only digests are stored."""

import re
import secrets
from hashlib import sha256
from typing import Literal

from ..errors import Missing, Refusal, shown
from ..services import Services, atomic
from ..store.records import ACCESS, SCHEDULES, Token
from ..time.durations import DAY, HOUR

LINK_LASTS = HOUR
SESSION_LASTS = 30 * DAY
Kind = Literal["token", "link", "session"]


def _digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()  # The secrets are random, so nothing slower is needed.


def _issue(s: Services, kind: Kind, lasts: int | None, name: str | None = None, repo: str | None = None) -> str:
    secret, now = f"wl_{secrets.token_urlsafe(32)}", s.clock.now()
    s.store.insert(Token(s.store.new_id(Token), kind, _digest(secret), now, name, repo, lasts and now + lasts))
    return secret


@atomic
def create(s: Services, name: str, repo: str | None) -> str:
    if not re.fullmatch(r"\w[\w.@-]{0,63}", name):
        raise Refusal(f"The name {shown(name)} must be 1 to 64 letters, digits and . _ @ -, such as ci-bot.")
    if s.store.first(Token, "name = ?", name):
        raise Refusal(f"A token named {name} exists. Revoke it first, or use another name.")
    return _issue(s, "token", None, name, repo)


def named(s: Services) -> list[Token]:
    return s.store.all(Token, "kind = 'token' ORDER BY name")


@atomic
def revoke(s: Services, name: str) -> None:
    if not s.store.run("DELETE FROM tokens WHERE name = ? RETURNING id", name):
        raise Missing(f"There is no token {shown(name)}. `wakeloop token list` shows the names.")
    s.changed(SCHEDULES, topic=ACCESS)


@atomic
def sign_in_link(s: Services, url: str) -> str:
    return f"{url}/login?code={_issue(s, 'link', LINK_LASTS)}"


@atomic
def sign_in(s: Services, code: str) -> str | None:
    """Spend a link on a session."""
    link = verify(s, code, "link")
    if link is None:
        return None
    s.store.run("DELETE FROM tokens WHERE id = ?", link.id)
    return _issue(s, "session", SESSION_LASTS)


@atomic
def sign_out_everyone(s: Services) -> None:
    s.store.run("DELETE FROM tokens WHERE kind <> 'token'")


def verify(s: Services, secret: str, kind: Kind) -> Token | None:
    token = s.store.first(Token, "digest = ? AND kind = ?", _digest(secret), kind)
    return token if token and (token.expires_at is None or token.expires_at > s.clock.now()) else None


def verify_session(s: Services, cookie: str, page_key: str) -> Token | None:
    """Browsers show a cookie to every port of a host, so the first key that comes with it joins its secret."""
    if page_key and (unbound := verify(s, cookie, "session")):
        s.store.atomically(lambda: s.store.update(unbound, digest=_digest(cookie + page_key)))
    return verify(s, cookie + page_key, "session")
