"""The catalogue of runaway scripts, each in a new daemon beside a client that asks for sums."""

import time
from collections.abc import Iterator

import servers
from process import BenchError, Child, run
from row import Setup

HEADING = ["Runaway", "Ends with", "Worst delay, ms", "Cause", "MiB before", "MiB after"]
WIDTHS = [56, 9, 15, 12, 10, 9]
TARGET_SECONDS = 0.010
SETTLING_SECONDS = 5
SETTLED_KIB = 4096


def _resident_when_settled(daemon: Child, before_kib: int) -> int:
    deadline = time.monotonic() + SETTLING_SECONDS
    while daemon.resident_kib() > before_kib + SETTLED_KIB and time.monotonic() < deadline:
        time.sleep(0.05)
    return daemon.resident_kib()


def lines(setup: Setup, part: str) -> Iterator[list[str]]:
    """The heading, and a line for each entry that has `part` in its title."""
    yield HEADING
    program = setup.build / "bench/runaway"
    with servers.luad(setup.build) as daemon:
        entries = [line.split("\t") for line in run(program, env=daemon.client_env).splitlines()]
    for title, kind, cause in entries:
        if part not in title:
            continue
        with servers.luad(setup.build) as daemon:
            run(program, env=daemon.client_env)  # The first calls make the daemon's threads grow.
            before = daemon.process.resident_kib()
            try:
                delay = float(run(program, title, setup.size(500), env=daemon.client_env))
            except BenchError as error:
                raise BenchError(f"{title}: {error}") from error
            after = _resident_when_settled(daemon.process, before)
        why = "" if delay < TARGET_SECONDS else cause or "none: a miss"
        yield [title, kind, f"{delay * 1000:.1f}", why, str(before // 1024), str(after // 1024)]
