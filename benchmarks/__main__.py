"""python -m benchmarks [SUITE...]. It needs Linux and MariaDB, and a machine with nothing else to do."""

import argparse
import os

from benchmarks import (
    audit,
    contention,
    language,
    latency,
    overheads,
    postgresql,
    scaling,
    settings,
    throughput,
)
from benchmarks.site import Servers
from toolkit.harness.stack import FULL_SPEED_JVM, local_database, local_search, scratch_directory

SUITES = {
    suite.__name__: suite
    for suite in (
        throughput.shop,
        throughput.cdli,
        throughput.others,
        settings.settings,
        latency.latency,
        postgresql.postgresql,
        language.language,
        audit.audit_cost,
        audit.audit_repairs,
        audit.audit_alarms,
        contention.contention,
        contention.isolation,
        overheads.writers,
        overheads.queue,
        overheads.footprint,
        scaling.scaling,
        scaling.resume,
        scaling.limits,
    )
}
# PGSync needs the row binary log. Durability stays at the server's defaults.
_DATABASE_OPTIONS = [
    "--innodb-buffer-pool-size=3G",
    "--log-bin=binlog",
    "--binlog-format=ROW",
    "--server-id=1",
]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}; default: all")
    parser.add_argument("--runs", type=int, default=3, help="runs behind each median (default: 3)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every data size (default: 1)")
    asked = parser.parse_args()
    for unknown in set(asked.suites) - SUITES.keys():
        parser.error(f"there is no suite {unknown!r}")
    with (
        local_database("mariadb", _DATABASE_OPTIONS) as database,
        local_search(jvm_options=FULL_SPEED_JVM) as search,
        scratch_directory("benchmarks") as scratch,
    ):
        print(
            f"{database.description}, {search.description}, {os.cpu_count()} cores, medians of {asked.runs}"
        )
        for name in asked.suites or SUITES:
            print(f"\n{name}", flush=True)
            for what, figure in SUITES[name](
                Servers(database, search, scratch.path), asked.scale, asked.runs
            ):
                print(f"  {what}: {figure}", flush=True)


main()
