"""Child processes that cannot outlive their measurement."""

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LIFETIME_SECONDS = 120

Argument = str | int | Path


class BenchError(Exception):
    """A measurement failed, or its result was wrong."""


def expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise BenchError(f"{what}: expected {expected!r}, got {actual!r}")


def find(pattern: str, text: str) -> str:
    """The first group of the pattern's first match."""
    match = re.search(pattern, text)
    if not match:
        raise BenchError(f"expected /{pattern}/ in:\n{text[-2000:]}")
    return match[1]


class Child:
    """A running program, whose standard output and error are read as one."""

    def __init__(self, process: "subprocess.Popen[str]", name: str) -> None:
        assert process.stdin and process.stdout
        self._process, self._name = process, name
        self._input, self._output = process.stdin, process.stdout

    def await_line(self, pattern: str) -> re.Match[str]:
        skipped = ""
        for line in self._output:
            if match := re.search(pattern, line):
                return match
            skipped += line
        raise BenchError(f"{self._name} ended before it wrote /{pattern}/:\n{skipped[-2000:]}")

    def discard_output(self) -> None:
        """Keeps a server from blocking on its log."""
        log = open(os.dup(self._output.fileno()), "rb")

        def drain() -> None:
            with log:
                log.read()

        threading.Thread(target=drain, daemon=True).start()

    def write_line(self) -> None:
        print(file=self._input, flush=True)

    def finish(self) -> str:
        """Waits for a successful end, and gives the rest of the output."""
        output = self._output.read()
        if status := self._process.wait():
            raise BenchError(f"{self._name} ended with status {status}:\n{output[-2000:]}")
        return output

    def is_running(self) -> bool:
        return self._process.poll() is None

    def cpu_seconds(self) -> float:
        """User and system time of all threads."""
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def resident_kib(self) -> int:
        return int(find(r"VmRSS:\s*(\d+)", Path(f"/proc/{self._process.pid}/status").read_text()))


@contextmanager
def start(
    *command: Argument, env: dict[str, str] | None = None, executable: str | None = None
) -> Iterator[Child]:
    """Runs a program in an empty folder until the block ends, or LIFETIME_SECONDS have passed."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("LUAD_")}
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
        [str(argument) for argument in command],
        executable=executable,
        cwd=folder,
        env=inherited | (env or {}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        watchdog = threading.Timer(LIFETIME_SECONDS, process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            yield Child(process, Path(str(command[0])).name)
        finally:
            watchdog.cancel()
            process.kill()


def run(*command: Argument, env: dict[str, str] | None = None) -> str:
    with start(*command, env=env) as child:
        return child.finish()
