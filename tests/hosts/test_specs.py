"""One spec for each host, from which every list of hosts derives."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.host_docs import PAGE, page_with_current_table
from wakeloop.hosts.base.host import Host
from wakeloop.hosts.catalog import SPECS, host_class
from wakeloop.hosts.setup.installer import Installer

ROOT = Path(__file__).parents[2]
NEW_SPEC = """from ..spec import Abilities, HostSpec
SPEC = HostSpec("new-one", "New", ("new",), Abilities("None"), ".base.host:Host",
                ".claude_desktop.install:ClaudeDesktopInstaller", ".gemini.agent:GEMINI")
"""


def python(script, *words, **options):
    return subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True, check=True, **options)


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.name)
def test_a_spec_names_code_that_exists(spec):
    for client in spec.clients:
        name, kind = host_class(client)
        assert (name, issubclass(kind, Host)) == (spec.name, True)
    assert spec.installer is None or issubclass(spec.load(spec.installer), Installer)
    assert spec.agent is None or spec.load(spec.agent).name == spec.name


def test_reading_the_specs_loads_no_hosts_code():
    loaded = python("import sys, wakeloop.hosts.catalog; print(*sys.modules)").stdout.split()
    folders = {path.name for path in (ROOT / "hosts").iterdir()}
    ours = {name.rpartition(".")[2] for name in loaded if name.startswith("wakeloop.")}
    assert ours - folders == {"hosts", "catalog", "spec"}


def test_a_new_folder_is_all_that_a_host_needs(tmp_path):
    for layer in ("hosts", "machine", "scheduler", "sentinels", "server", "tools"):
        shutil.copytree(ROOT / layer, tmp_path / "copy/wakeloop" / layer)
    (tmp_path / "copy/wakeloop/hosts/new_one").mkdir()
    (tmp_path / "copy/wakeloop/hosts/new_one/spec.py").write_text(NEW_SPEC)
    script = "from wakeloop.server.main import main; main()"
    for words in (["install", "--help"], ["add", "--help"], ["doctor"]):
        assert "new-one" in python(script, *words, cwd=tmp_path / "copy").stdout.replace("-\n", "-").replace(" ", "")


def test_the_table_of_hosts_is_up_to_date():
    assert PAGE.read_text() == page_with_current_table(), "Run: .venv/bin/python -m tests.support.host_docs"


def test_the_version_tested_is_the_one_that_the_live_tests_install():
    pinned = json.loads((ROOT / "tests/live/hosts/package.json").read_text())["dependencies"].values()
    assert {spec.tested_version for spec in SPECS} - {None} <= set(pinned)
