import socket
import time
from contextlib import suppress
from threading import Thread

import httpx
import pytest
import uvicorn

from crowdwise.web.protocol import LARGEST_HEAD, LimitedHttp

pytestmark = pytest.mark.served


async def count_body(scope, receive, send):
    size, more = 0, True
    while more:
        message = await receive()
        size, more = size + len(message.get("body", b"")), message.get("more_body")
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": str(size).encode()})


@pytest.fixture(scope="module")
def port():
    server = uvicorn.Server(uvicorn.Config(count_body, http=LimitedHttp, lifespan="off", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        while not server.started:
            time.sleep(0.01)
        yield listener.getsockname()[1]
        server.should_exit = True
        thread.join()


def test_large_bodies_and_many_long_heads_pass_on_one_connection(port):
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
        for size in (0, 10 * LARGEST_HEAD, 1, 0, 0):
            assert client.post("/", content=b"x" * size, headers={"Long": "x" * 40_000}).text == str(size)


@pytest.mark.parametrize("start", [b"GET /", b"GET / HTTP/1.1\r\nLong: "])
def test_a_head_that_does_not_end_is_refused(port, start):
    with socket.create_connection(("127.0.0.1", port), timeout=5) as connection:
        with suppress(ConnectionError):
            connection.sendall(start.ljust(LARGEST_HEAD, b"x"))
        assert connection.recv(100).startswith(b"HTTP/1.1 400")
