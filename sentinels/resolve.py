"""Turn a sentinel into the text that it stands for, anew each time it fires."""

from pathlib import Path

from ..scheduler.jobs.prompts import FIXED
from .loop_file import find_loop_text


def built_in(name: str) -> str:
    return Path(__file__).with_name(f"{name}.md").read_text(encoding="utf-8").strip()


def resolve_sentinel(sentinel: str, project: str, *, project_only: bool, user_home: Path) -> str:
    text = find_loop_text(Path(project), None if project_only else user_home) or built_in("maintenance")
    return text if sentinel == FIXED else f"{text}\n\n{built_in('pacing')}"
