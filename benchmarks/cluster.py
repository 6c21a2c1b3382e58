"""Three nodes on one PostgreSQL, with 1,000 HTTP conversations and 50,000 jobs, at rising rates."""

import asyncio

from benchmarks.measuring import print_table
from tests.support.cluster import Cluster
from tests.support.postgres import PostgresServer


def measure(postgres, folder, rate):
    with Cluster(postgres, folder / str(rate), 1000, 50_000, rate) as cluster:
        asyncio.run(cluster.run(seconds=20))
        late = cluster.lateness_ms()
        return rate, late[len(late) // 2], late[len(late) * 99 // 100], cluster.lost_slots(), max(cluster.memory_mib)


def main(folder):
    with PostgresServer() as postgres:
        rows = (measure(postgres, folder, rate) for rate in (100, 250, 500))
        print_table(("Runs a second", "Median lateness (ms)", "p99 (ms)", "Lost", "Largest node (MiB)"), rows)
