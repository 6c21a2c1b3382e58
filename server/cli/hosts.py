"""`install`, `uninstall` and `doctor`."""

import os
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...hosts.catalog import INSTALLABLE
from ...hosts.setup.installer import Installer, Setup
from ...hosts.spec import HostSpec
from ...machine.command import own_command
from ...machine.notifications import can_reach_desktop
from ...scheduler.errors import Refusal, shown
from ...scheduler.home import find_home
from ...scheduler.text import printable
from .output import ask, print_json, print_table
from .status import examine_store

View = dict[str, Any]


def _setup() -> Setup:
    return Setup(own_command(), Path(find_home()), os.environ)


def _installer(spec: HostSpec, setup: Setup) -> Installer:
    return spec.load(spec.installer or "")(spec, setup)


def _chosen(name: str | None, setup: Setup) -> list[HostSpec]:
    if name and name.lower() not in INSTALLABLE:
        raise Refusal(f"Host {shown(name)} is unknown. Use one of: {', '.join(INSTALLABLE)}.")
    if name:
        return [INSTALLABLE[name.lower()]]
    if found := [spec for spec in INSTALLABLE.values() if _installer(spec, setup).found()]:
        return found
    raise Refusal(f"No host was found. Install one, or name it: {', '.join(INSTALLABLE)}.")


def install(arguments: Namespace) -> int:
    setup = _setup()
    chosen, allow = _chosen(arguments.host, setup), arguments.allow_tools
    asking = [spec for spec in chosen if _still_asks(spec, setup)]
    if allow is None and asking and not (arguments.dry_run or arguments.json):
        allow = ask("Let the model use wakeloop's own tools without a dialog, so that a loop does not stall overnight?")
        allow = allow or None  # A no for the hosts that still ask takes nothing from the others.
    status = _apply(chosen, replace(setup, allow_tools=allow), arguments)
    if asking and not allow and not arguments.json:
        print("A loop will stop at each permission dialog. To allow wakeloop's tools only, add --allow-tools.")
    return status


def uninstall(arguments: Namespace) -> int:
    setup = replace(_setup(), installing=False)
    return _apply(_chosen(arguments.host, setup), setup, arguments)


def _still_asks(spec: HostSpec, setup: Setup) -> bool:
    asking, allowing = _installer(spec, setup), _installer(spec, replace(setup, allow_tools=True))
    try:
        return asking.asks_before_tools and asking.plan().describe() != allowing.plan().describe()
    except Refusal:
        return False


def _apply(chosen: list[HostSpec], setup: Setup, arguments: Namespace) -> int:
    """One host's trouble does not stop the others."""
    results: list[View] = []
    for spec in chosen:
        installer = _installer(spec, setup)
        loop = f"{spec.loop_command} 5m check the deploy" if spec.loop_command else "wakeloop's MCP prompt `loop`"
        made: list[str] = []
        result: View = {"host": spec.name, "changes": made, "left": [], "notes": [], "loopCommand": loop, "error": None}
        try:
            plan = installer.plan()
            result |= {"left": plan.left, "notes": installer.side_effects(plan)}
            for line in plan.describe() if arguments.dry_run else plan.apply():
                made.append(line)  # One by one, so that a failure still shows what was done before it.
        except Refusal as refusal:
            result["error"] = str(refusal)
            print(f"wakeloop: {spec.name}: {printable(str(refusal))}", file=sys.stderr)
        results.append(result)
        if not arguments.json and (made or not result["error"]):
            print(f"{spec.name}{' (dry run; nothing is changed)' * arguments.dry_run}:")
            lines = [*(made or ["nothing to change"]), *result["left"], *result["notes"]]
            if setup.installing and not result["error"]:
                lines += [installer.afterwards] * bool(made) + [f"To start a loop: {loop}"] * (not result["left"])
            print("\n".join(f"  {printable(line)}" for line in lines))
    if arguments.json:
        print_json(results)
    return int(any(result["error"] for result in results))


def doctor(arguments: Namespace) -> int:
    setup = _setup()
    reports = [_examine(spec, setup) for spec in INSTALLABLE.values()]
    notes, problems = examine_store()
    notes += problems
    if not can_reach_desktop():
        notes.append("Desktop notifications are off: there is no session bus, and no notify-send on PATH.")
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


def _examine(spec: HostSpec, setup: Setup) -> View:
    installer = _installer(spec, setup)
    report: View = {"host": spec.name, "found": installer.found(), "installed": False}
    report |= {"route": None, "wakesWhenIdle": False, "fixes": []}
    if not report["found"]:
        return report
    try:
        plan = installer.plan()
        installed = installer.is_installed(plan)
        route, wakes, fixes = installer.diagnose(installed)
    except Refusal as refusal:
        return report | {"fixes": [str(refusal)]}
    if not installed:
        fixes.insert(0, f"wakeloop is not installed, or has moved. Run `wakeloop install {spec.name}`.")
    elif plan.describe():
        fixes.insert(0, f"What is installed is out of date. Run `wakeloop install {spec.name}`.")
    elif _still_asks(spec, setup):
        fixes.append(f"A loop may stall on a dialog. Run `wakeloop install {spec.name} --allow-tools`.")
    return report | {"installed": installed, "route": route, "wakesWhenIdle": wakes, "fixes": fixes + plan.left}
