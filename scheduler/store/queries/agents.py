"""Schedules, the agents that run for them, their transcripts, and the processes that serve them."""

from collections.abc import Sequence

from ..records import AgentRun, OutdatedProcess, Schedule, Server
from ..table import Query, Table


class Schedules(Table[Schedule]):
    kind = Schedule

    def agents_in_use(self) -> list[str | None]:
        return self._column("SELECT DISTINCT agent FROM schedule JOIN job USING (id) WHERE ended_at IS NULL")


class AgentRuns(Table[AgentRun]):
    kind = AgentRun

    def under(self, node: str | None) -> list[AgentRun]:
        return self._all("node = ?", node)

    def states_under(self, node: str | None) -> dict[str, str]:
        return dict(self._run("SELECT id, state FROM agent_run JOIN run USING (id) WHERE node = ?", node))

    def working_on(self, machine: str) -> int:
        """A run that waits for a person holds no place."""
        working = "node IS NOT NULL AND machine = ? AND state <> 'waiting'"
        return self._value(f"SELECT COUNT(*) FROM agent_run JOIN run USING (id) WHERE {working}", machine)

    def ended_unarchived(self, machine: str) -> list[AgentRun]:
        ended = "EXISTS (SELECT 1 FROM run WHERE run.id = agent_run.id AND closed_at IS NOT NULL)"
        return self._all(f"machine = ? AND archive_state <> 'archived' AND node IS NULL AND {ended}", machine)

    def with_old_kept_files(self, machine: str, before: int) -> list[str]:
        old = "machine = ? AND kept IS NOT NULL AND archive_state = 'archived' AND closed_at < ?"
        return self._column(f"SELECT id FROM agent_run JOIN run USING (id) WHERE {old}", machine, before)

    def used_since(self, job: str, since: int) -> tuple[int, int]:
        """Tokens and millionths of a dollar."""
        [(tokens, microusd)] = self._run(
            "SELECT COALESCE(SUM(tokens), 0), COALESCE(SUM(microusd), 0) FROM run JOIN agent_run USING (id) "
            "WHERE job = ? AND sent_at >= ?",
            *(job, since),
        )
        return int(tokens), int(microusd)

    def session_total(self, session: str) -> int:
        """As the latest run in that session left it."""
        latest = "session = ? AND session IS NOT NULL ORDER BY sent_at DESC LIMIT 1"
        return self._value(f"SELECT session_microusd FROM agent_run JOIN run USING (id) WHERE {latest}", session) or 0


class Transcripts:
    def __init__(self, query: Query) -> None:
        self._query = query

    def append(self, run: str, entries: Sequence[tuple[str, str]]) -> None:
        [(last,)] = self._query("SELECT COALESCE(MAX(number), 0) FROM transcript WHERE run = ?", [run])
        for number, (speaker, text) in enumerate(entries, last + 1):
            self._query("INSERT INTO transcript VALUES (?, ?, ?, ?)", [run, number, speaker, text])

    def of(self, run: str) -> list[tuple[str, str]]:
        return self._query("SELECT speaker, text FROM transcript WHERE run = ? ORDER BY number", [run])


class Servers(Table[Server]):
    kind = Server

    def every(self) -> list[Server]:
        return self._all("TRUE")

    def nodes(self) -> list[str]:
        return self._column("SELECT id FROM server")

    def nodes_at_work(self) -> list[str]:
        return self._column("SELECT id FROM server UNION SELECT node FROM agent_run WHERE node IS NOT NULL")

    def lock(self, machine: str) -> None:
        """Two transactions that both do this cannot both commit, so neither counts without the other's runs."""
        self._run("UPDATE server SET url = url WHERE machine = ?", machine)


class OutdatedProcesses(Table[OutdatedProcess]):
    kind = OutdatedProcess

    def every(self) -> list[OutdatedProcess]:
        return self._all("TRUE")
