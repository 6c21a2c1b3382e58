"""`install`, `uninstall` and `doctor`."""

import os
import shutil
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...hosts.setup.catalog import INSTALLERS
from ...hosts.setup.installer import Installer, Setup
from ...machine.command import own_command
from ...scheduler.errors import Refusal, shown
from ...scheduler.home import find_home
from ...scheduler.text import printable
from .output import ask, print_json, print_table
from .status import examine_store

View = dict[str, Any]


def _setup() -> Setup:
    return Setup(own_command(), Path(find_home()), os.environ)


def _chosen(name: str | None, setup: Setup) -> list[type[Installer]]:
    if name and name.lower() not in INSTALLERS:
        raise Refusal(f"Host {shown(name)} is unknown. Use one of: {', '.join(INSTALLERS)}.")
    chosen = [INSTALLERS[name.lower()]] if name else [kind for kind in INSTALLERS.values() if kind(setup).found()]
    if not chosen:
        raise Refusal(f"No host was found. Install one, or name it: {', '.join(INSTALLERS)}.")
    return chosen


def install(arguments: Namespace) -> int:
    setup = _setup()
    chosen, allow = _chosen(arguments.host, setup), arguments.allow_tools
    asking = [kind for kind in chosen if _still_asks(kind, setup)]
    if allow is None and asking and not (arguments.dry_run or arguments.json):
        allow = ask("Let the model use wakeloop's own tools without a dialog, so that a loop does not stall overnight?")
    if not arguments.dry_run:
        setup.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = _apply(chosen, replace(setup, allow_tools=bool(allow)), arguments)
    if asking and not allow and not arguments.json:
        print("A loop will stop at each permission dialog. To allow wakeloop's tools only, add --allow-tools.")
    return status


def uninstall(arguments: Namespace) -> int:
    setup = replace(_setup(), present=False)
    return _apply(_chosen(arguments.host, setup), setup, arguments)


def _planned(installer: Installer) -> list[str]:
    return [line for change in installer.changes() for line in change.describe()]


def _still_asks(kind: type[Installer], setup: Setup) -> bool:
    try:
        return kind.asks_before_tools and _planned(kind(setup)) != _planned(kind(replace(setup, allow_tools=True)))
    except Refusal:
        return False


def _apply(chosen: list[type[Installer]], setup: Setup, arguments: Namespace) -> int:
    """One host's trouble does not stop the others."""
    results: list[View] = []
    for kind in chosen:
        made: list[str] = []
        result: View = {"host": kind.name, "changes": made, "loopCommand": kind.loop_command, "error": None}
        try:
            for change in kind(setup).changes():
                if (lines := change.describe()) and not arguments.dry_run:
                    change.apply()
                made += lines
        except Refusal as refusal:
            result["error"] = str(refusal)
            print(f"wakeloop: {kind.name}: {printable(str(refusal))}", file=sys.stderr)
        results.append(result)
        if not arguments.json and (made or not result["error"]):
            print(f"{kind.name}{' (dry run; nothing is changed)' * arguments.dry_run}:")
            lines = made or ["nothing to change"]
            if setup.present and not result["error"]:
                lines = [*lines, *[kind.afterwards] * bool(made), f"To start a loop: {kind.loop_command}"]
            print("\n".join(f"  {printable(line)}" for line in lines))
    if arguments.json:
        print_json(results)
    return int(any(result["error"] for result in results))


def doctor(arguments: Namespace) -> int:
    setup = _setup()
    reports = [_examine(kind, setup) for kind in INSTALLERS.values()]
    notes, problems = examine_store()
    notes += problems
    if sys.platform == "linux" and not shutil.which("notify-send"):
        notes.append("Desktop notifications are off. Install notify-send (libnotify) to get them.")
    if arguments.json:
        print_json(reports)
        for problem in problems:
            print(f"wakeloop: {printable(problem)}", file=sys.stderr)
    else:
        words = {True: "yes", False: "no"}
        rows = [
            (each["host"], words[each["found"]], words[each["installed"]], each["route"], words[each["wakesWhenIdle"]])
            for each in reports
        ]
        print_table(("HOST", "FOUND", "INSTALLED", "ROUTE", "WAKES WHEN IDLE"), rows)
        fixes = [f"{each['host']}: {fix}" for each in reports for fix in each["fixes"]]
        print("", *map(printable, fixes + notes), sep="\n")
    return int(bool(problems))


def _examine(kind: type[Installer], setup: Setup) -> View:
    installer = kind(setup)
    report: View = {"host": kind.name, "found": installer.found(), "installed": False}
    report |= {"route": None, "wakesWhenIdle": False, "fixes": []}
    if not report["found"]:
        return report
    try:
        installed = not _planned(installer)
        route, wakes, fixes = installer.diagnose(installed)
    except Refusal as refusal:
        return report | {"fixes": [str(refusal)]}
    if not installed:
        fixes.insert(0, f"wakeloop is not installed, or is out of date. Run `wakeloop install {kind.name}`.")
    elif _still_asks(kind, setup):
        fixes.append(f"A loop may stall on a dialog. Run `wakeloop install {kind.name} --allow-tools`.")
    return report | {"installed": installed, "route": route, "wakesWhenIdle": wakes, "fixes": fixes}
