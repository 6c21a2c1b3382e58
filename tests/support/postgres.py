"""A real PostgreSQL in a throw-away folder, reached only by its own Unix socket."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

OTHER_CLIENTS = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"


class PostgresServer:
    def __enter__(self):
        found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
        assert found, "PostgreSQL is not installed."
        self._pg_ctl, self._folder = found, tempfile.mkdtemp(prefix="pg", dir="/tmp")
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self._user:
            shutil.chown(self._folder, self._user)
        self.url = f"postgresql://wakeloop@/postgres?host={self._folder}"
        self._control("initdb", "-o", "--username=wakeloop --auth=trust --encoding=UTF8 --no-sync")
        self.start()
        return self

    def _control(self, *words):
        command = [self._pg_ctl, "-D", f"{self._folder}/data", "-s", *words]
        subprocess.run(command, user=self._user, cwd="/", env={"PATH": "/usr/bin:/bin"}, check=True)

    def start(self):
        self._control("start", "-l", f"{self._folder}/log", "-o", f"-k {self._folder} -c listen_addresses=''")

    def crash(self):
        self._control("stop", "-m", "immediate")

    @contextmanager
    def stalled(self):
        """Suspend the server that this object started, with its connections left open."""
        server = psutil.Process(int(Path(self._folder, "data/postmaster.pid").read_text().split()[0]))
        server.suspend()
        processes = server.children()
        try:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in (*processes, server):
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def emptied(self):
        with psycopg.connect(self.url, autocommit=True) as connection:
            # A process that the last test killed may have left a transaction that is still running.
            connection.execute(f"SELECT pg_terminate_backend(pid, 30000) FROM ({OTHER_CLIENTS}) AS others")
            connection.execute("DROP SCHEMA IF EXISTS wakeloop CASCADE")
        return self.url

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)
