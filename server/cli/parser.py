"""The commands and their options."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ...scheduler.errors import Refusal
from ..version import VERSION
from .output import printable


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 1 <= int(text[:7]) <= 100_000):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 100000")
    return int(text)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="wakeloop", description="Give any agent a clock.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"wakeloop {VERSION}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, handler: str, summary: str, *positional: str, data: bool = True) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(handler=handler)
        for argument in positional:
            added.add_argument(argument, metavar=argument.upper())
        if data:
            added.add_argument("--json", action="store_true", help="print the data alone")
        return added

    command("mcp", "serving:mcp", "serve one host over stdin and stdout", data=False)
    command("demo", "demo:demo", "watch prompts fire, with no account and on a throw-away store", data=False)

    upcoming = command("next", "jobs:upcoming", "show when a cron expression fires", "cron")
    upcoming.add_argument("--timezone", help="IANA name (default: the timezone setting, else the system's)")
    upcoming.add_argument("--after", metavar="TIME", help="ISO 8601 date and time (default: now)")
    upcoming.add_argument("--count", type=_count, default=5)

    command("list", "jobs:list_jobs", "list every conversation's jobs, soonest first")
    runs = command("runs", "jobs:list_runs", "list what became of each slot, newest first")
    runs.add_argument("job", metavar="JOB", nargs="?")
    runs.add_argument("--limit", type=_count, help="how many (default: 50, or 1000 with --json)")
    command("delete", "jobs:delete", "delete a job", "job")
    command("pause", "jobs:pause", "stop a job from firing", "job")
    command("resume", "jobs:resume", "let a paused job fire again, from its next slot", "job")
    command("run", "jobs:run_now", "run a job now, even if it is paused; its cadence stays", "job")
    edit = command("edit", "jobs:edit", "change a job", "job")
    edit.add_argument("--no-expiry", action="store_true", required=True, help="let it run until it is deleted")

    install = command("install", "hosts:install", "add the server, hooks and loop command to a host")
    install.add_argument(
        "--allow-tools",
        action=argparse.BooleanOptionalAction,
        help="let the model use wakeloop's tools with no dialog (default: ask)",
    )
    for each in (install, command("uninstall", "hosts:uninstall", "take wakeloop out of a host; jobs are kept")):
        hosts = "claude, codex, opencode, gemini, cursor, vscode or claude-desktop"
        each.add_argument("host", metavar="HOST", nargs="?", help=f"{hosts} (default: every host found)")
        each.add_argument("--dry-run", action="store_true", help="show the changes without making them")
    command("doctor", "hosts:doctor", "show how each host is reached, and what to fix")
    return parser


def run(words: Sequence[str]) -> int:
    arguments = build_parser().parse_args(words or ["--help"])
    module, _, function = arguments.handler.partition(":")
    try:
        status = getattr(import_module(f"{__package__}.{module}"), function)(arguments)
        sys.stdout.flush()
    except Refusal as refusal:
        print(f"wakeloop: {printable(str(refusal))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `wakeloop runs | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status or 0
