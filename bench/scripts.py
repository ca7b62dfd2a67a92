"""Measurements of a Lua workload that runs inside one engine.

A workload is a chunk that gets a size, a `pause` function and a text: that of cpu.lua, or the URL
of a server that it may call. It returns a number that proves its work. It is timed by the engine's
own clock, so that starting the engine does not count.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import servers
from process import Child, expect, find, start
from row import Figures
from servers import WORKLOADS


@dataclass(frozen=True)
class Running:
    output: Child
    host: Child  # The process that runs the Lua code.
    resume: Callable[[], None]  # Ends a pause.


@dataclass(frozen=True)
class Work:
    workload: str
    size: int
    http_address: str = ""


Engine = Callable[[Path, Work], AbstractContextManager[Running]]


def as_function(workload: str) -> str:
    return f"local function work(...) {(WORKLOADS / workload).read_text()}\nend\n"


def _harness(work: Work, clock: str, wait: str) -> str:
    url = work.http_address and f"http://{work.http_address}/"
    return f"""{as_function(work.workload)}
        local function pause() print("paused") {wait} end
        local started = {clock}()
        local result = work({work.size}, pause, [=[{url or (WORKLOADS / "cpu.lua").read_text()}]=])
        print(("returned %.0f in %.9f s"):format(result, {clock}() - started))
    """


@contextmanager
def luad(build: Path, work: Work) -> Iterator[Running]:
    source = _harness(work, "task.now", 'channel.open("resume"):recv()')
    flags = [f"--allow-http={work.http_address}"] if work.http_address else []
    with servers.luad(build, *flags) as daemon:

        def resume() -> None:
            daemon.output_of("send", "resume", "true")

        with daemon.luactl("eval", "--cpu=60s", "--memory=4GiB", source) as client:
            yield Running(client, daemon.process, resume)


@contextmanager
def tarantool(_build: Path, work: Work) -> Iterator[Running]:
    source = _harness(work, 'require("clock").monotonic', "io.flush() io.read()")
    with start("tarantool", "-e", source + "os.exit(0)") as process:
        yield Running(process, process, process.write_line)


@contextmanager
def stock_lua(_build: Path, work: Work) -> Iterator[Running]:
    source = _harness(work, "os.clock", "io.flush() io.read()")
    with start("lua5.4", "-E", "-e", source) as process:
        yield Running(process, process, process.write_line)


def _finish(running: Running, expected: int) -> float:
    output = running.output.finish()
    expect("the workload's result", int(find(r"returned (\d+)", output)), expected)
    return float(find(r"in ([\d.]+) s", output))


def seconds(engine: Engine, build: Path, workload: str, size: int, expected: int) -> float:
    with engine(build, Work(workload, size)) as running:
        return _finish(running, expected)


def http_requests(engine: Engine, build: Path, workload: str, requests: int) -> Figures:
    """The workload pauses when it has finished, so that its host's CPU time can be read."""
    with servers.http() as address, engine(build, Work(workload, requests, address)) as running:
        running.output.await_line("^paused$")
        cpu = running.host.cpu_seconds()
        running.resume()
        took = _finish(running, requests)
    return {"requests/s": requests / took, "CPU µs/request": cpu / requests * 1e6}


def redis_seconds(workload: str, size: int, expected: int) -> float:
    """Redis's scripts have no clock, so this includes one round trip on an open connection."""
    source = f"{as_function(workload)} return work({size})"
    with servers.redis() as server, server.connect() as connection:
        started = time.perf_counter()
        result = connection.call("EVAL", source, 0)
        elapsed = time.perf_counter() - started
    expect("the workload's result", int(result), expected)
    return elapsed


def resident_kib(engine: Engine, build: Path, workload: str, size: int) -> tuple[int, int]:
    """The host's resident memory at the workload's two pauses."""
    with engine(build, Work(workload, size)) as running:

        def read_at_pause() -> int:
            running.output.await_line("^paused$")
            kib = running.host.resident_kib()
            running.resume()
            return kib

        before, after = read_at_pause(), read_at_pause()
        _finish(running, size)
    return before, after
