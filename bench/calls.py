"""Measurements of calls over the network."""

import json
import math
import random
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import servers
from process import LIFETIME_SECONDS, Argument, BenchError, Child, expect, find, run
from row import Contenders, Figures, Setup

PROTO = Path(__file__).parent.parent / "proto"
ADD = "local a, b = ... return a + b"
REDIS_ADD = ("EVAL", "return ARGV[1] + ARGV[2]", 0, 2, 3)
ARRIVALS_PER_SECOND = 500
WARM_UP_CALLS = 2_000


def _protoc(action: str, data: bytes) -> bytes:
    command = ["protoc", f"-I{PROTO}", action, "luad/v1/luad.proto"]
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def _throughput(server: Child, calls: int, load: Callable[[], float]) -> Figures:
    """`load` makes the calls, and returns their rate."""
    before = server.cpu_seconds()
    rate = load()
    return {"calls/s": rate, "server CPU µs/call": (server.cpu_seconds() - before) / calls * 1e6}


@contextmanager
def http2_target(
    server: servers.GrpcServer, method: str, request: tuple[str, str]
) -> Iterator[list[str]]:
    """Arguments for h2load or nghttp. `request` is a message type and its text form."""
    message = _protoc(f"--encode=luad.v1.{request[0]}", request[1].encode())
    with tempfile.NamedTemporaryFile() as body:
        body.write(b"\0" + len(message).to_bytes(4, "big") + message)
        body.flush()
        yield [
            f"--data={body.name}",
            "--header=content-type: application/grpc",
            "--header=te: trailers",
            f"--header=authorization: Bearer {server.token}",
            f"http://{server.address}/luad.v1.Luad/{method}",
        ]


def grpc_unary(
    server: servers.GrpcServer,
    method: str,
    request: tuple[str, str],
    results: list[int],
    shape: tuple[int, int],
    calls: int,
) -> Figures:
    """`shape` is connections, and streams on each."""
    with http2_target(server, method, request) as target:
        reply = subprocess.run(
            ["nghttp", *target], stdout=subprocess.PIPE, check=True, timeout=LIFETIME_SECONDS
        ).stdout
        text = _protoc(f"--decode=luad.v1.{method}Response", reply[5:]).decode()
        expect(f"the reply {text!r}", re.findall(r"number_value: (.*)", text), [*map(str, results)])

        h2load = ["h2load", f"-c{shape[0]}", f"-m{shape[1]}", *target]
        # This shows no trailers, but a refusal has its status among the headers.
        headers = run(*h2load, f"-n{WARM_UP_CALLS}", "--verbose")
        expect("calls refused", headers.count("grpc-status:"), 0)

        def load() -> float:
            report = run(*h2load, f"-n{calls}")
            expect("calls answered", int(find(r"(\d+) succeeded", report)), calls)
            # h2load reads no replies, but a refusal has no body and a failed script a longer one.
            # A right reply varies by a byte or two with the usage that it reports.
            size = int(find(r"\((\d+)\) data", report)) / calls
            if abs(size - len(reply)) > 3:
                raise BenchError(f"replies had {size:.1f} bytes on average, not {len(reply)}")
            return float(find(r"([\d.]+) req/s", report))

        return _throughput(server.process, calls, load)


def redis_calls(
    command: tuple[Argument, ...],
    reply: str,
    shape: tuple[int, int],
    calls: int,
    durable: bool = False,
    first: tuple[Argument, ...] = ("PING",),
) -> Figures:
    """`reply` is JSON, and `shape` is connections and the depth of the pipeline on each."""
    with servers.redis(durable) as server, server.connect() as connection:
        connection.call("FUNCTION", "LOAD", (servers.WORKLOADS / "redis/library.lua").read_text())
        connection.call(*first)
        answer, expected = connection.call(*command), json.loads(reply)
        expect("the reply", answer if isinstance(expected, str) else json.loads(answer), expected)

        def load(count: int) -> float:
            options: list[Argument] = ["--csv", "-r", 100_000, "-c", shape[0], "-P", shape[1]]
            report = run(
                *("redis-benchmark", "-h", "127.0.0.1", "-p", server.port, "-a", server.password),
                *options,
                *("-n", count),
                *command,
            )
            return float(find(rf'"{command[0]}.*?","([\d.]+)"', report))

        load(min(calls, WARM_UP_CALLS))
        figures = _throughput(server.process, calls, lambda: load(calls))
        statistics = connection.call("INFO", "commandstats")
        failed = find(rf"cmdstat_{str(command[0]).lower()}:.*failed_calls=(\d+)", statistics)
        expect("failed calls", failed, "0")
        return figures


def unary_contenders(
    setup: Setup,
    luad: Callable[[Path], AbstractContextManager[servers.GrpcServer]],
    method: str,
    request: tuple[str, str],
    redis_command: tuple[Argument, ...],
    shape: tuple[int, int],
) -> Contenders:
    """For a request that adds its two arguments, which it does not have yet."""
    count = setup.size(100_000)
    request = (request[0], request[1] + " args {number_value: 2} args {number_value: 3}")

    def load(starting: AbstractContextManager[servers.GrpcServer], results: list[int]) -> Figures:
        with starting as server:
            return grpc_unary(server, method, request, results, shape, count)

    redis_count = count * (10 if shape[1] > 1 else 2)
    return {
        "luad": lambda: load(luad(setup.build), [5]),
        "bare gRPC echo": lambda: load(servers.echo(setup.build), [2, 3]),
        f"Redis {redis_command[0]}": lambda: redis_calls(redis_command, "5", shape, redis_count),
    }


def luad_streamed(
    daemon: servers.GrpcServer,
    call: tuple[str, list[object], list[object]],
    shape: tuple[int, int],
    calls: int,
) -> Figures:
    """`call` is a function, its arguments and results; `shape` is a batch and how many fly."""
    values = [json.dumps(items, separators=(",", ":"), sort_keys=True) for items in call[1:]]

    def load(count: int) -> float:
        program = daemon.build / "bench/streamed_calls"
        return float(run(program, call[0], *values, count, *shape, env=daemon.client_env))

    load(min(calls, WARM_UP_CALLS))
    return _throughput(daemon.process, calls, lambda: load(calls))


def tarantool_add(in_flight: int, calls: int) -> Figures:
    with servers.tarantool() as (server, address, password):

        def load(count: int) -> float:
            client = servers.WORKLOADS / "tarantool/client.lua"
            return float(run("tarantool", client, address, password, count, in_flight))

        load(WARM_UP_CALLS)
        return _throughput(server, calls, lambda: load(calls))


def _arrivals(count: int) -> list[float]:
    """When calls are due, in seconds. The gaps are random so as not to keep step with slices."""
    gaps = random.Random(1)
    times = [0.0]
    while len(times) < count:
        times.append(times[-1] + gaps.expovariate(ARRIVALS_PER_SECOND))
    return times


def _percentiles(seconds: list[float]) -> Figures:
    ordered = sorted(seconds)
    return {f"p{p} ms": ordered[math.ceil(len(ordered) * p / 100) - 1] * 1e3 for p in (50, 99)}


def luad_latency(
    build: Path, method: str, busy_scripts: int, calls: int, workers: int = 0
) -> Figures:
    """Makes each "eval" or "call" beside scripts that loop, or whose `workers` do."""
    source = f"""
        local start, started = channel.new(), channel.new({workers})
        for _ = 1, {workers} do
          thread.spawn("local a, b = ... a:recv() b:send(1) while true do end", start, started)
        end
        start:close()
        for _ = 1, {workers} do started:recv() end
        print("busy")
        {"task.sleep(math.huge)" if workers else "while true do end"}"""
    with servers.luad_with_service(build) as daemon, ExitStack() as stack:
        busy = [
            stack.enter_context(daemon.luactl("eval", "--cpu=60s", "--memory=1GiB", source))
            for _ in range(busy_scripts)
        ]
        for script in busy:
            script.await_line("^busy$")
        schedule = stack.enter_context(tempfile.NamedTemporaryFile("w"))
        print(*_arrivals(calls), file=schedule, flush=True)
        report = run(build / "bench/paced_calls", method, schedule.name, env=daemon.client_env)
        expect("busy scripts left", sum(script.is_running() for script in busy), busy_scripts)
    latencies = [float(line) for line in report.split()]
    expect("calls answered", len(latencies), calls)
    return _percentiles(latencies)


def redis_latency(busy_source: str, calls: int) -> Figures:
    """Counts the calls that fall due during one run of `busy_source`, up to `calls`."""
    with servers.redis() as server, server.connect() as busy, server.connect() as caller:
        due: list[float] = []

        def send_while(script_is_running: Callable[[], bool]) -> None:
            started = time.perf_counter()
            for offset in _arrivals(calls):
                time.sleep(max(0, started + offset - time.perf_counter()))
                if due and not script_is_running():
                    break
                due.append(started + offset)
                caller.send(*REDIS_ADD)
            caller.send("PING")

        with ThreadPoolExecutor() as pool:
            busy.send("EVAL", busy_source, 0)
            script = pool.submit(busy.receive)
            sender = pool.submit(send_while, lambda: not script.done())
            latencies: list[float] = []
            while (reply := caller.receive()) != "PONG":
                latencies.append(time.perf_counter() - due[len(latencies)])
                expect("the reply", reply, "5")
            sender.result()
            script.result()
    return _percentiles(latencies)
