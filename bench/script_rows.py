"""The rows for Eval, tasks and workers."""

import calls
import scripts
import servers
from row import Contenders, Figures, Row, Setup

# skynet and Lanes are not packaged. Their figures come from a 2-core AMD EPYC virtual machine,
# on which stock Lua took this long for a round of workloads/resume.lua.
REFERENCE_RESUME_NS = 91

CPU_ROUNDS = 300
CPU_RESULT_PER_ROUND = 28_657 + 5_133 + 22_500


def _eval(setup: Setup, shape: tuple[int, int]) -> Contenders:
    request = ("ScriptRequest", f'source: "{calls.ADD}"')
    return calls.unary_contenders(setup, servers.luad, "Eval", request, calls.REDIS_ADD, shape)


def _each_ns(setup: Setup, engine: scripts.Engine, file: str, size: int) -> float:
    return scripts.seconds(engine, setup.build, file, size, expected=size) / size * 1e9


def _scaled(setup: Setup, reference_ns: float) -> float:
    resume_ns = _each_ns(setup, scripts.stock_lua, "resume.lua", setup.size(2_000_000))
    return reference_ns * resume_ns / REFERENCE_RESUME_NS


def _in_tasks(setup: Setup, workload: str, full_size: int, skynet_ns: float) -> Contenders:
    size = setup.size(full_size)
    return {
        "luad": lambda: {"ns": _each_ns(setup, scripts.luad, f"luad/{workload}", size)},
        "Tarantool": lambda: {
            "ns": _each_ns(setup, scripts.tarantool, f"tarantool/{workload}", size)
        },
        "skynet (scaled, not run)": lambda: {"ns": _scaled(setup, skynet_ns)},
    }


def eval_connections(setup: Setup) -> Contenders:
    """Unary Eval of a short script, on 50 connections"""
    return _eval(setup, (50, 1))


def eval_streams(setup: Setup) -> Contenders:
    """Unary Eval of a short script, on 4 connections with 32 calls in flight each"""
    return _eval(setup, (4, 32))


def neighbour(setup: Setup) -> Contenders:
    """A short Eval beside 8 busy scripts"""
    count = setup.size(2_000)
    busy = f"{scripts.as_function('cpu.lua')} return work({setup.size(CPU_ROUNDS)})"
    return {
        "luad": lambda: calls.luad_latency(setup.build, "eval", 8, count),
        "luad beside none": lambda: calls.luad_latency(setup.build, "eval", 0, count),
        "Redis beside one": lambda: calls.redis_latency(busy, count),
    }


def cpu(setup: Setup) -> Contenders:
    """A CPU-bound script"""
    rounds = setup.size(CPU_ROUNDS)
    work = ("cpu.lua", rounds, rounds * CPU_RESULT_PER_ROUND)
    return {
        "luad": lambda: {"s": scripts.seconds(scripts.luad, setup.build, *work)},
        "lua5.4": lambda: {"s": scripts.seconds(scripts.stock_lua, setup.build, *work)},
        "Redis": lambda: {"s": scripts.redis_seconds(*work)},
        "Tarantool (LuaJIT)": lambda: {"s": scripts.seconds(scripts.tarantool, setup.build, *work)},
    }


def switch(setup: Setup) -> Contenders:
    """A task switch among 100 tasks"""
    return _in_tasks(setup, "switch.lua", 5_000_000, skynet_ns=1490)


def channel(setup: Setup) -> Contenders:
    """A round trip between two tasks over channels"""
    return _in_tasks(setup, "channel.lua", 2_000_000, skynet_ns=1620)


def spawn(setup: Setup) -> Contenders:
    """Spawning and joining a task"""
    return _in_tasks(setup, "spawn.lua", 1_000_000, skynet_ns=2100)


def memory(setup: Setup) -> Contenders:
    """Memory of 100,000 waiting tasks"""

    def measure(engine: scripts.Engine, workload: str, tasks: int) -> Figures:
        before, after = scripts.resident_kib(engine, setup.build, workload, tasks)
        whole = {"MiB resident": after / 1024} if engine is scripts.luad else {}
        return {"KiB/task": (after - before) / tasks} | whole

    tasks = setup.size(100_000)
    return {
        "luad": lambda: measure(scripts.luad, "luad/waiting.lua", tasks),
        # A fiber takes memory mappings, of which Linux allows too few for 100,000.
        "Tarantool (a tenth as many)": lambda: measure(
            scripts.tarantool, "tarantool/waiting.lua", tasks // 10
        ),
    }


def _in_workers(
    setup: Setup, workload: str, full_size: int, peer: str, peer_ns: float
) -> Contenders:
    size = setup.size(full_size)
    return {
        "luad": lambda: {"ns": _each_ns(setup, scripts.luad, f"luad/{workload}", size)},
        f"{peer} (scaled, not run)": lambda: {"ns": _scaled(setup, peer_ns)},
    }


def worker_trip(setup: Setup) -> Contenders:
    """A round trip between two VMs"""
    return _in_workers(setup, "worker_trip.lua", 500_000, "skynet", 3_300)


def worker_stream(setup: Setup) -> Contenders:
    """Streaming a four-field record from one VM to another"""
    return _in_workers(setup, "worker_stream.lua", 2_000_000, "skynet", 3_100)


def worker_start(setup: Setup) -> Contenders:
    """Starting and joining a worker"""
    return _in_workers(setup, "worker_start.lua", 20_000, "Lanes", 130_000)


def worker_map(setup: Setup) -> Contenders:
    """CPU-bound work through thread.map, against a plain loop"""
    items = setup.size(CPU_ROUNDS)

    def seconds(how: str) -> Figures:
        work = (f"luad/{how}.lua", items, items * CPU_RESULT_PER_ROUND)
        return {"s": scripts.seconds(scripts.luad, setup.build, *work)}

    return {"luad": lambda: seconds("map"), "luad on one core": lambda: seconds("map_serial")}


def worker_memory(setup: Setup) -> Contenders:
    """Memory of 10,000 idle workers"""
    count = setup.size(10_000)

    def measure() -> Figures:
        workload = "luad/idle_workers.lua"
        before, after = scripts.resident_kib(scripts.luad, setup.build, workload, count)
        return {"KiB/worker": (after - before) / count}

    return {"luad": measure, "skynet (not run)": lambda: {"KiB/worker": 53}}


def worker_neighbour(setup: Setup) -> Contenders:
    """A short Eval beside 10,000 busy workers"""
    count, workers = setup.size(2_000), setup.size(10_000)
    return {"luad": lambda: calls.luad_latency(setup.build, "eval", 1, count, workers)}


ROWS: tuple[Row, ...] = (eval_connections, eval_streams, neighbour, cpu, switch, channel, spawn)
ROWS += (memory, worker_trip, worker_stream, worker_start, worker_map, worker_memory)
ROWS += (worker_neighbour,)
