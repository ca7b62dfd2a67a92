"""The rows that try a feature at several sizes.

Most set luad against itself at a tenth of the size, by the cost of one item. So 1x means that the
cost grows as the job does.
"""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import calls
import scripts
import servers
from process import expect, run
from row import Contenders, Figures, Row, Setup

KIB = 1024
MIB = KIB * KIB


def _at_two_sizes(measure: Callable[[int], Figures], size: int) -> Contenders:
    return {"luad": lambda: measure(size), "luad at a tenth": lambda: measure(size // 10)}


def _mean_seconds(work: Callable[[], object], times: int = 1) -> float:
    started = time.perf_counter()
    for _ in range(times):
        work()
    return (time.perf_counter() - started) / times


def _net_seconds(work: Callable[[int], object], size: int) -> float:
    """The time for `size` items, less that for one, which is the time to start."""
    work(1)
    return _mean_seconds(lambda: work(size), 3) - _mean_seconds(lambda: work(1), 3)


@contextmanager
def _file_with(text: str) -> Iterator[Path]:
    with tempfile.NamedTemporaryFile("w") as file:
        print(text, end="", file=file, flush=True)
        yield Path(file.name)


def start_up(setup: Setup) -> Contenders:
    """One run of the command-line client"""
    times = setup.size(50)

    def each(command: Callable[[], str]) -> Figures:
        return {"ms": _mean_seconds(lambda: expect("the output", command(), "42\n"), times) * 1e3}

    def luad() -> Figures:
        with servers.luad(setup.build) as daemon:
            return each(lambda: daemon.output_of("eval", "6 * 7"))

    def redis() -> Figures:
        with servers.redis() as server:
            command = ("redis-cli", "-p", str(server.port), "EVAL", "return 6 * 7", "0")
            return each(lambda: run(*command, env={"REDISCLI_AUTH": server.password}))

    return {"luad": luad, "redis-cli": redis}


def large_source(setup: Setup) -> Contenders:
    """Running a script of 30,000 functions, 3 MiB in all"""

    def source(functions: int) -> str:
        body = "function(a) if a.price > {0} then return a.name .. ' {0}' end return {0} end"
        lines = (f"rules[{n}] = {body.format(n)} -- Rule {n}\n" for n in range(1, functions + 1))
        return f"local rules = {{}}\n{''.join(lines)}return rules[#rules]({{price = 0}})"

    def luad(functions: int) -> Figures:
        with _file_with(source(1)) as small, _file_with(source(functions)) as large:
            with servers.luad(setup.build) as daemon:

                def run_with(count: int) -> None:
                    result = daemon.output_of("run", small if count == 1 else large)
                    expect("the result", int(result), count)

                return {"µs/function": _net_seconds(run_with, functions) / functions * 1e6}

    def redis(functions: int) -> Figures:
        with servers.redis() as server, server.connect() as connection:
            request = connection.encode("EVAL", source(functions), 0)
            # Only once, as Redis keeps what it has compiled.
            seconds = _mean_seconds(
                lambda: expect("the result", int(connection.exchange(request)), functions)
            )
            return {"µs/function": seconds / functions * 1e6}

    size = setup.size(30_000)
    return _at_two_sizes(luad, size) | {"Redis": lambda: redis(size)}


def _values(setup: Setup, texts: dict[str, str], redis_source: str) -> Contenders:
    def times(text: str) -> int:
        return max(2, setup.size(min(2_000, 32 * MIB // len(text))))

    def luad(form: str) -> Figures:
        figures = {}
        with servers.luad_with_service(setup.build, "--memory=1GiB", "--cpu=10s") as daemon:
            for size, text in texts.items():
                with _file_with(text) as file:
                    command = (setup.build / "bench/echo_value", form, file)
                    seconds = run(*command, times(text), env=daemon.client_env)
                    figures[f"ms for {size}"] = float(seconds) * 1e3
        return figures

    def redis() -> Figures:
        with servers.redis() as server, server.connect() as connection:

            def echo(text: str) -> float:
                request = connection.encode("EVAL", redis_source, 0, text)
                right = json.loads(connection.exchange(request)) == json.loads(text)
                expect("the value is the same", right, True)
                return _mean_seconds(lambda: connection.exchange(request), times(text))

            return {f"ms for {size}": echo(text) * 1e3 for size, text in texts.items()}

    return {"luad": lambda: luad("packed"), "luad, plain": lambda: luad("plain"), "Redis": redis}


def value_strings(setup: Setup) -> Contenders:
    """A string that goes to a service and back, packed or plain"""
    sizes = {"1 KiB": KIB, "1 MiB": MIB, "16 MiB": 16 * MIB - 16}
    texts = {name: json.dumps("x" * size) for name, size in sizes.items()}
    return _values(setup, texts, "return ARGV[1]")


def value_records(setup: Setup) -> Contenders:
    """The same with a list of records, by its size as JSON"""
    record = {"id": 1234, "name": "a widget", "price": 9.5, "tags": ["a", "b", "c"]}  # 64 bytes.
    sizes = {"1 KiB": KIB, "1 MiB": MIB, "16 MiB": 16 * MIB}
    texts = {
        name: json.dumps([record] * (size // 64), separators=(",", ":"))
        for name, size in sizes.items()
    }
    return _values(setup, texts, "return cjson.encode(cjson.decode(ARGV[1]))")


def json_codec(setup: Setup) -> Contenders:
    """Encoding and decoding a record as JSON, alone and in a list of 100,000"""
    records = 300_000

    def measure(engine: scripts.Engine) -> Figures:
        def each_ns(length: int) -> float:
            return scripts.seconds(engine, setup.build, "json.lua", length, records) / records * 1e9

        return {"ns alone": each_ns(1), "ns in a list": each_ns(100_000)}

    return {"luad": lambda: measure(scripts.luad), "lua-cjson": lambda: measure(scripts.stock_lua)}


def printing(setup: Setup) -> Contenders:
    """A million lines from print, through luactl into a pipe"""

    workload = servers.WORKLOADS / "print.lua"

    def measure(output_of: Callable[[int], str], lines: int) -> Figures:
        def read(count: int) -> None:
            expect("lines", output_of(count).count("\n"), count)

        return {"ns/line": _net_seconds(read, lines) / lines * 1e9}

    def luad(lines: int) -> Figures:
        with servers.luad(setup.build) as daemon:
            return measure(lambda count: daemon.output_of("run", workload, count), lines)

    size = setup.size(1_000_000)
    return _at_two_sizes(luad, size) | {
        "lua5.4": lambda: measure(lambda count: run("lua5.4", workload, count), size)
    }


def _each_in_script(
    setup: Setup, workload: str, unit: str, size: int, items: int = 0
) -> Contenders:
    """The workload handles `items`, or else as many as its size."""

    def measure(count: int) -> Figures:
        done = items or count
        seconds = scripts.seconds(scripts.luad, setup.build, f"luad/{workload}", count, done)
        return {f"µs/{unit}": seconds / done * 1e6}

    return _at_two_sizes(measure, setup.size(size))


def timers(setup: Setup) -> Contenders:
    """A million sleeping tasks, nine in ten of them cancelled"""
    return _each_in_script(setup, "timers.lua", "task", 1_000_000)


def select(setup: Setup) -> Contenders:
    """channel.select over 10,000 channels"""
    return _each_in_script(setup, "select.lua", "channel", 10_000, items=5_000_000)


def store_keys(setup: Setup) -> Contenders:
    """Writing, reading and scanning 500,000 keys of the store"""
    return _each_in_script(setup, "store.lua", "key", 500_000)


def million_tasks(setup: Setup) -> Contenders:
    """Memory of a million waiting tasks"""

    def measure(tasks: int) -> Figures:
        before, after = scripts.resident_kib(scripts.luad, setup.build, "luad/waiting.lua", tasks)
        return {"KiB/task": (after - before) / tasks}

    return _at_two_sizes(measure, setup.size(1_000_000))


def many_scripts(setup: Setup) -> Contenders:
    """10,000 jobs that wait: submitting them, luactl ps, and luactl inspect of one"""
    request = ("ScriptRequest", 'source: "task.sleep(math.huge)"')

    def measure(jobs: int) -> Figures:
        with servers.luad(setup.build) as daemon:
            before = daemon.process.resident_kib()
            with calls.http2_target(daemon, "Submit", request) as target:
                submit = _mean_seconds(lambda: run("h2load", "-m64", f"-n{jobs}", *target))
            grown = daemon.process.resident_kib() - before
            listed = daemon.output_of("ps", "-o", "json").splitlines()
            expect("jobs listed", len(listed), jobs)
            last = json.loads(listed[-1])["id"]
            expect("its wait is shown", "sleep" in daemon.output_of("inspect", last), True)
            return {
                "µs/job to submit": submit / jobs * 1e6,
                "KiB/job": grown / jobs,
                "ms for ps": _mean_seconds(lambda: daemon.output_of("ps"), 3) * 1e3,
                "ms for inspect": _mean_seconds(lambda: daemon.output_of("inspect", last), 3) * 1e3,
            }

    return _at_two_sizes(measure, setup.size(10_000))


def deploys(setup: Setup) -> Contenders:
    """1,000 versions of a service, deployed one after another"""
    request = ("DeployRequest", 'name: "bench" source: "return { add = math.max }"')

    def measure(count: int) -> Figures:
        with servers.luad(setup.build) as daemon:
            with calls.http2_target(daemon, "Deploy", request) as target:
                seconds = _mean_seconds(lambda: run("h2load", f"-n{count}", *target))
            service = json.loads(daemon.output_of("services", "-o", "json"))
            expect("the version", service["version"], count)
            return {"ms/deploy": seconds / count * 1e3}

    return _at_two_sizes(measure, setup.size(1_000))


ROWS: tuple[Row, ...] = (start_up, large_source, value_strings, value_records, json_codec, printing)
ROWS += (timers, select, store_keys, million_tasks, many_scripts, deploys)
