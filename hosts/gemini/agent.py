"""Gemini CLI as a schedule's agent."""

from pathlib import Path

from ...scheduler.errors import Refusal
from ...scheduler.ports.agents import Turn
from ..agents.profile import SERVER, Profile, Start
from .files import config_folder, is_trusted

_ALLOW_NOOP = f'[[rule]]\nmcpName = "{SERVER}"\ntoolName = "schedule_noop"\ndecision = "allow"\npriority = 100\n'


class _Gemini(Profile):
    def adjust(self, start: Start, turn: Turn) -> None:
        if not is_trusted(start.environ, turn.repo):
            raise Refusal(
                f"Gemini CLI does not trust {turn.repo}, so it would drop our server. Open it there and trust it."
            )
        start.environ["GEMINI_CLI_TRUST_WORKSPACE"] = "true"  # The worktree is that same repo, under another path.
        policy = start.scratch / "policy.toml"
        policy.write_text(_ALLOW_NOOP)
        # Naming a policy replaces the user's own folder of them, so that is named too.
        start.command += ["--policy", str(config_folder(start.environ) / "policies"), "--policy", str(policy)]

    def has_skill(self, name: str, commands: list[str], start: Start, turn: Turn) -> bool:
        """It does not announce skills, so they are looked for where it keeps them."""
        own = config_folder(start.environ)
        roots = [Path(turn.folder, ".gemini"), Path(turn.folder, ".agents"), own, own.parent / ".agents"]
        roots += own.glob("extensions/*")
        return any((root / "skills" / name / "SKILL.md").exists() for root in roots)


GEMINI = _Gemini(
    "gemini",
    ("gemini", "--acp"),
    install="npm install -g @google/gemini-cli",
    attended_mode="default",
    autopilot_mode="yolo",
    plan_mode="plan",
    autopilot_confinement="its files and network are not confined",
    has_effort=False,
    starts_server_first=True,
)
