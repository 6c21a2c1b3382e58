"""The store's format, and the statements that make a new store or upgrade an old one."""

from pathlib import Path

from ..errors import StoreError

FORMAT = 2
RESTART = "wakeloop was upgraded while this program was running. Restart this program"
FORMAT_1_COLUMNS = {
    "conversations": "id host project principal active_at node wakes busy_until job_count last_position background",
    "runs": "id conversation route sender",
    "tokens": "id kind digest created_at name repo expires_at",
    "servers": "id machine url agent_checks",
}
"""What 0.1.0 reads first. Each table is now a view that fails with `RESTART`, which 0.1.0 then shows to its user."""


def too_new(found: int, name: str, *, running: bool) -> StoreError:
    fix = f"{RESTART}." if running else "Upgrade wakeloop."
    return StoreError(
        f"The store {name} has format {found}, newer than this wakeloop reads ({FORMAT}). It was left untouched. {fix}"
    )


def statements_from(found: int) -> list[str]:
    """An upgrade builds the same schema as a new store has, and fills it."""
    names = ["schema.sql", *[f"upgrade_from_{found}.sql"] * (found > 0)]
    scripts = (Path(__file__).with_name(name).read_text() for name in names)
    return [statement for script in scripts for statement in script.split(";\n") if statement.strip()]
