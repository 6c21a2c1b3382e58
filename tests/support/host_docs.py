"""The table of hosts in docs/hosts.md, from their specs. To rewrite it: python -m tests.support.host_docs"""

import re
from pathlib import Path

from wakeloop.hosts.catalog import SPECS

PAGE = Path(__file__).parents[2] / "docs/hosts.md"


def row(spec):
    loop = f"`{spec.loop_command}`" if spec.loop_command else "MCP prompt `loop`"
    return f"| {' | '.join([spec.title, loop, *spec.abilities, spec.tested_version or 'untested'])} |\n"


def page_with_current_table():
    rows = re.compile(r"(?<=---\|\n).*?(?=\| Your own \|)", re.DOTALL)
    page, found = rows.subn(lambda _: "".join(map(row, SPECS)), PAGE.read_text(), count=1)
    assert found
    return page


if __name__ == "__main__":
    PAGE.write_text(page_with_current_table())
