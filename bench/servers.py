"""Private servers on loopback, each with authentication on if it has any."""

import secrets
import socket
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from process import LIFETIME_SECONDS, Argument, BenchError, Child, start

WORKLOADS = Path(__file__).parent / "workloads"
LISTENING = r"listening on (127\.0\.0\.1:\d+)"


@dataclass(frozen=True)
class GrpcServer:
    build: Path
    process: Child
    address: str
    token: str

    @property
    def client_env(self) -> dict[str, str]:
        return {"LUAD_ADDR": self.address, "LUAD_TOKEN": self.token}

    def luactl(self, *arguments: Argument) -> AbstractContextManager[Child]:
        return start(self.build / "bin/luactl", *arguments, env=self.client_env)

    def output_of(self, *arguments: Argument) -> str:
        with self.luactl(*arguments) as client:
            return client.finish()


@contextmanager
def _grpc_server(build: Path, *command: Argument) -> Iterator[GrpcServer]:
    token = secrets.token_hex(32)
    with start(*command, env={"LUAD_TOKEN": token}) as process:
        address = process.await_line(LISTENING)[1]
        process.discard_output()
        yield GrpcServer(build, process, address, token)


def luad(build: Path, *flags: str) -> AbstractContextManager[GrpcServer]:
    command = (build / "bin/luad", "--listen=127.0.0.1:0", "--data-dir=data")
    return _grpc_server(build, *command, *flags)


@contextmanager
def luad_with_service(build: Path, *limits: str) -> Iterator[GrpcServer]:
    with luad(build) as daemon:
        daemon.output_of("deploy", *limits, "bench", WORKLOADS / "luad/service.lua")
        yield daemon


@contextmanager
def tarantool() -> Iterator[tuple[Child, str, str]]:
    """Gives the process, its address and the password."""
    password = secrets.token_hex(32)
    with start("tarantool", WORKLOADS / "tarantool/server.lua", password) as process:
        yield process, process.await_line(LISTENING)[1], password


@contextmanager
def http() -> Iterator[str]:
    """Gives the address."""
    with start(sys.executable, Path(__file__).with_name("http_server.py")) as process:
        yield process.await_line(LISTENING)[1]


def echo(build: Path) -> AbstractContextManager[GrpcServer]:
    return _grpc_server(build, build / "bench/echo")


class RedisConnection:
    """Enough of Redis's protocol for commands whose reply is one number or string."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = connection
        self._replies = connection.makefile("rb")

    @staticmethod
    def encode(*command: Argument) -> bytes:
        words = [str(word).encode() for word in command]
        body = b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)
        return b"*%d\r\n%s" % (len(words), body)

    def send(self, *command: Argument) -> None:
        self._socket.sendall(self.encode(*command))

    def _receive_bytes(self) -> bytes:
        line = self._replies.readline().rstrip()
        if line.startswith((b":", b"+")):
            return line[1:]
        if line.startswith(b"$") and line != b"$-1":
            body = self._replies.read(int(line[1:]))
            self._replies.readline()
            return body
        raise BenchError(f"Redis answered {line!r}")

    def receive(self) -> str:
        return self._receive_bytes().decode()

    def exchange(self, encoded: bytes) -> bytes:
        """A call in which Python does as little as it can."""
        self._socket.sendall(encoded)
        return self._receive_bytes()

    def call(self, *command: Argument) -> str:
        self.send(*command)
        return self.receive()


@dataclass(frozen=True)
class RedisServer:
    process: Child
    port: int
    password: str

    @contextmanager
    def connect(self) -> Iterator[RedisConnection]:
        with socket.create_connection(("127.0.0.1", self.port), LIFETIME_SECONDS) as raw:
            connection = RedisConnection(raw)
            connection.call("AUTH", self.password)
            yield connection


@contextmanager
def redis(durable: bool = False) -> Iterator[RedisServer]:
    """With `durable`, every write is on the disk before its reply."""
    # Redis cannot choose a port. If this one is taken meanwhile, it never says that it is ready.
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    password = secrets.token_hex(32)
    with start(
        *("redis-server", "--bind", "127.0.0.1", "--port", port, "--requirepass", password),
        *("--save", "", "--busy-reply-threshold", LIFETIME_SECONDS * 1000),
        *(("--appendonly", "yes", "--appendfsync", "always") if durable else ()),
        # Debian's redis-server is a link to this program, in a package that starts a service.
        executable="redis-check-rdb",
    ) as process:
        process.await_line("Ready to accept connections")
        process.discard_output()
        yield RedisServer(process, port, password)
