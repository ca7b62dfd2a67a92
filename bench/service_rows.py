"""The rows for services, script.eval, the store and HTTP."""

import json

import calls
import scripts
import servers
from process import Argument, expect
from row import Contenders, Figures, Row, Setup

BATCHES = (128, 8)  # Calls in a batch, and batches in flight.
PIPELINES = (8, 128)  # The same for Redis: connections, and the depth on each.

FCALL_ADD = ("FCALL", "add", 0, 2, 3)
RECORD = {"id": 1, "name": "widget", "price": 9.5, "tags": ["a", "b", "c"]}
VALUE = "x" * 100


def _unary(setup: Setup, shape: tuple[int, int]) -> Contenders:
    request = ("CallRequest", 'service: "bench" function: "add"')
    luad = servers.luad_with_service
    return calls.unary_contenders(setup, luad, "Call", request, FCALL_ADD, shape)


def _streamed(
    setup: Setup,
    call: tuple[str, list[object], list[object]],
    count: int,
    shape: tuple[int, int] = BATCHES,
) -> Figures:
    with servers.luad_with_service(setup.build) as daemon:
        return calls.luad_streamed(daemon, call, shape, count)


def call_connections(setup: Setup) -> Contenders:
    """Unary Call of add(a, b), on 50 connections"""
    return _unary(setup, (50, 1))


def call_streams(setup: Setup) -> Contenders:
    """Unary Call of add(a, b), on 4 connections with 32 calls in flight each"""
    return _unary(setup, (4, 32))


def call_batches(setup: Setup) -> Contenders:
    """Streamed calls of add(a, b), 128 a batch and 8 batches in flight"""
    count = setup.size(2_048_000)
    return {
        "luad": lambda: _streamed(setup, ("add", [2, 3], [5]), count),
        "Redis FCALL": lambda: calls.redis_calls(FCALL_ADD, "5", PIPELINES, count),
        "Tarantool": lambda: calls.tarantool_add(BATCHES[0] * BATCHES[1], count // 2),
    }


def call_records(setup: Setup) -> Contenders:
    """The same with a four-field record in and two fields out"""
    count, result = setup.size(1_024_000), {"id": 1, "total": 28.5}
    fcall = ("FCALL", "record", 0, json.dumps(RECORD))
    return {
        "luad": lambda: _streamed(setup, ("record", [RECORD], [result]), count),
        "Redis FCALL with cjson": lambda: calls.redis_calls(
            fcall, json.dumps(result), PIPELINES, count
        ),
    }


def call_neighbour(setup: Setup) -> Contenders:
    """A Call beside 8 busy scripts"""
    count = setup.size(2_000)
    return {
        "luad": lambda: calls.luad_latency(setup.build, "call", 8, count),
        "luad beside none": lambda: calls.luad_latency(setup.build, "call", 0, count),
    }


def rule_batches(setup: Setup) -> Contenders:
    """Streamed calls that each bring a short source for script.eval"""
    count = setup.size(512_000)
    return {
        "luad": lambda: _streamed(setup, ("rule", [calls.ADD, 2, 3], [5]), count),
        "Redis EVAL": lambda: calls.redis_calls(calls.REDIS_ADD, "5", PIPELINES, count),
    }


def rule(setup: Setup) -> Contenders:
    """One script.eval after another, inside a script"""
    count = setup.size(200_000)

    def luad() -> Figures:
        seconds = scripts.seconds(scripts.luad, setup.build, "luad/rule.lua", count, count)
        return {"calls/s": count / seconds}

    return {
        "luad": luad,
        "Redis EVAL on one connection": lambda: calls.redis_calls(
            calls.REDIS_ADD, "5", (1, 1), count // 4
        ),
    }


def _durable(
    setup: Setup, call: tuple[str, list[object]], command: tuple[Argument, ...], reply: str
) -> Contenders:
    many, few = setup.size(204_800), setup.size(2_000)

    def redis(shape: tuple[int, int], count: int) -> Figures:
        return calls.redis_calls(command, reply, shape, count, durable=True)

    return {
        "luad": lambda: _streamed(setup, (*call, [True]), many),
        "luad, one at a time": lambda: _streamed(setup, (*call, [True]), few, (1, 1)),
        "Redis": lambda: redis(PIPELINES, many),
        "Redis, one at a time": lambda: redis((1, 1), few),
    }


def store_set(setup: Setup) -> Contenders:
    """Durable writes of 100 bytes to 100,000 keys, with 1,024 calls in flight"""
    return _durable(setup, ("put", [VALUE]), ("SET", "key:__rand_int__", VALUE), '"OK"')


def store_update(setup: Setup) -> Contenders:
    """Durable increments of one key, with 1,024 calls in flight"""
    return _durable(setup, ("increment", []), ("INCR", "count"), "1")


def store_get(setup: Setup) -> Contenders:
    """Reads of one key, with 1,024 calls in flight"""
    count = setup.size(1_024_000)

    def luad() -> Figures:
        with servers.luad_with_service(setup.build) as daemon:
            expect("the first write", daemon.output_of("call", "bench", "put", VALUE), "true\n")
            return calls.luad_streamed(daemon, ("get", [], [VALUE]), BATCHES, count)

    return {
        "luad": luad,
        "Redis": lambda: calls.redis_calls(
            ("GET", "key"), f'"{VALUE}"', PIPELINES, count, first=("SET", "key", VALUE)
        ),
    }


def http(setup: Setup) -> Contenders:
    """Small HTTP requests from 50 tasks, on connections that stay open"""
    count = setup.size(50_000)
    return {
        "luad": lambda: scripts.http_requests(scripts.luad, setup.build, "luad/http.lua", count),
        "Tarantool": lambda: scripts.http_requests(
            scripts.tarantool, setup.build, "tarantool/http.lua", count
        ),
    }


ROWS: tuple[Row, ...] = (call_connections, call_streams, call_batches, call_records, call_neighbour)
ROWS += (rule_batches, rule, store_set, store_update, store_get, http)
