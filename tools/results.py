"""Shapes that several tools' results share."""

from typing import NotRequired

from typing_extensions import TypedDict


class DeliveryResult(TypedDict):
    route: str
    wakesWhenIdle: bool
    betweenTurns: NotRequired[bool]
    note: NotRequired[str]


class WatchResult(TypedDict):
    command: list[str] | None
    files: str | None
    checks: int
    turnsSpent: int
    turnsSaved: int
    failure: str | None


class JobResult(TypedDict):
    id: str
    humanSchedule: str
    recurring: bool
    durable: bool
    nextFireAt: str | None
    expiresAt: str | None
    now: str
    delivery: DeliveryResult
    notes: list[str]


class RunResult(TypedDict):
    id: str
    job: str
    due: str | None
    state: str
    reason: str | None
    summary: str | None
    late: bool
    missed: int
    merged: int
