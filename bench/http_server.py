"""Answers every GET with five bytes, as cheaply as Python can. It serves until it is killed."""

import asyncio

RESPONSE = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello"


class Connection(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.WriteTransport)
        self._transport, self._unanswered = transport, b""

    def data_received(self, data: bytes) -> None:
        *requests, self._unanswered = (self._unanswered + data).split(b"\r\n\r\n")
        self._transport.write(RESPONSE * len(requests))


async def main() -> None:
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0)
    print(f"listening on 127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
