"""The direction of imports, what the quick commands load, and the generated docs."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

from tests.support.tool_docs import tool_reference

ROOT = Path(__file__).parent.parent
LAYERS = ["server", "tools", "hosts", "sentinels", "scheduler"]


def imports_of(path):
    package = ".".join(["wakeloop", *path.relative_to(ROOT).parent.parts])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down_only(layer):
    above = tuple(f"wakeloop.{name}." for name in LAYERS[: LAYERS.index(layer)])
    forbidden = above + (() if layer in ("server", "tools") else ("mcp",))
    found = [(path.name, name) for path in (ROOT / layer).rglob("*.py") for name in imports_of(path)]
    assert found
    assert [(file, name) for file, name in found if name.startswith(forbidden)] == []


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
