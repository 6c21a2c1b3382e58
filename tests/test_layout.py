"""The direction of imports, what the quick commands load, and the generated docs."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

from tests.support.tool_docs import tool_reference

ROOT = Path(__file__).parent.parent
LAYERS = {
    "": "server tools hosts machine sentinels scheduler",
    "scheduler": "reports schedules watches engine trouble delivery worker access jobs services ports settings time "
    "store home text errors",
    "server": "__main__ main cli http mcp wiring sizes version",
}
"""Within each folder, from the top down."""


def imports_of(path):
    package = ".".join(["wakeloop", *path.relative_to(ROOT).parent.parts])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def sources(folder=""):
    return [path for name in ([folder] if folder else LAYERS[""].split()) for path in (ROOT / name).rglob("*.py")]


@pytest.mark.parametrize("folder", LAYERS)
def test_imports_point_down_only(folder):
    order, package = LAYERS[folder].split(), ".".join(filter(None, ["wakeloop", folder])) + "."
    found = {
        (path.relative_to(ROOT / folder).parts[0].removesuffix(".py"), name.removeprefix(package).partition(".")[0])
        for path in sources(folder)
        for name in imports_of(path)
        if name.startswith(package)
    }
    assert len(found) > len(order)
    assert [(part, used) for part, used in found if order.index(used) < order.index(part)] == []


def test_only_the_server_and_its_tools_know_of_mcp():
    using = {path.relative_to(ROOT).parts[0] for path in sources() for name in imports_of(path) if name[:3] == "mcp"}
    assert using == {"server", "tools"}


def test_only_the_store_writes_sql():
    sql = re.compile(r"SELECT .* FROM |INSERT INTO |UPDATE \w+ SET |DELETE FROM |store\.query\(")
    assert {path.relative_to(ROOT).parts[:2] for path in sources() if sql.search(path.read_text())} == {
        ("scheduler", "store")
    }


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["hook", "claude", "stop"], {"json", "sqlite3", "argparse", "typing", "dataclasses"}),
        (["list"], {"mcp", "pydantic", "anyio", "croniter", "psutil"}),
        (["next", "0 9 * * *"], {"mcp", "pydantic", "anyio"}),
    ],
)
def test_quick_commands_load_nothing_slow(words, unwanted):
    script = (
        "import sys; before = set(sys.modules); from wakeloop.server.main import main; main(); "
        "print(*set(sys.modules) - before)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script, *words], input="", capture_output=True, text=True, check=True
    )
    assert set(loaded.stdout.splitlines()[-1].split()) & unwanted == set()


def test_the_tool_reference_is_up_to_date():
    assert (ROOT / "docs/tools.md").read_text() == tool_reference(), "Run: .venv/bin/python -m tests.support.tool_docs"
