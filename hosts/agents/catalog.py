"""The agents that a schedule can name: those of the hosts that we know, and the user's own."""

import shutil
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cached_property
from typing import TYPE_CHECKING

from ...scheduler.errors import Refusal, shown
from ...scheduler.ports.agents import Agent, Launch
from ...scheduler.settings import Settings
from ..catalog import SPECS

if TYPE_CHECKING:
    from .profile import Profile


class AgentCatalog:
    def __init__(self, settings: Settings, environ: Mapping[str, str]) -> None:
        self._settings, self._environ = settings, environ

    @cached_property
    def profiles(self) -> "dict[str, Profile]":
        """Loaded at first use, because most commands need none."""
        from .profile import Profile

        profiles: dict[str, Profile] = {spec.name: spec.load(spec.agent) for spec in SPECS if spec.agent}
        for name, own in self._settings.agents.items():
            known = profiles.get(name) if own.protocol != "plain" else None
            given = {key: value for key, value in asdict(own).items() if value}
            profiles[name] = replace(known or Profile(name, (), "plain"), **given)
        return profiles

    def names(self) -> list[str]:
        return list(self.profiles)

    def is_installed(self, profile: "Profile") -> bool:
        return bool(shutil.which(profile.command[0], path=self._environ.get("PATH")))

    def profile(self, name: str | None) -> "Profile":
        name = name or self._settings.agent
        if name is None:
            # One that cannot ask is never chosen unnamed.
            asking = [each for each in self.profiles.values() if each.protocol == "acp"]
            return next(filter(self.is_installed, asking), [*asking, *self.profiles.values()][0])
        if name.lower() not in self.profiles:
            raise Refusal(
                f"Agent {shown(name)} is unknown. Use one of {', '.join(self.profiles)}, "
                "or describe it under [agents.NAME] in config.toml."
            )
        return self.profiles[name.lower()]

    def find(self, launch: Launch, *, installed: bool = True) -> Agent:
        profile = self.profile(launch.agent)
        name, plain = profile.name, profile.protocol == "plain"
        missing: list[str] = []
        if not self.is_installed(profile):
            fix = f"Install it with: {profile.install}" if profile.install else "Install it, or correct config.toml."
            missing.append(f"Agent {name} needs `{profile.command[0]}`, which is not on PATH. {fix}")
            if installed:
                raise Refusal(missing[0])
        for wanted, possible, option in (
            (launch.model, not plain, "model"),
            (launch.effort, profile.has_effort and not plain, "effort"),
            (launch.plan_first, profile.plan_mode, "plan mode"),
        ):
            if wanted and not possible:
                raise Refusal(f"Agent {name} has no {option} that wakeloop can set. Leave that option out.")
        if plain:
            note = f"{name} is a plain command: it cannot be made to ask, and its files and network are not confined."
        elif launch.autopilot:
            note = f"Autopilot: {name} acts without asking; {profile.autopilot_confinement}."
        elif profile.attended_mode:
            note = f"Attended: when {name} needs permission, the run waits for you and you are notified."
        else:
            note = f"{name} runs in its default mode, which may not ask first. Set attended_mode in config.toml."
        return Agent(name, not plain, profile.command_prefix, (note, *missing))
