"""A real Bash whose `crowdwise` runs in this process, which saves importing it for every line."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import uvicorn
from manual.inputs import audit, fill_in

from crowdwise.cli import main

_PRELUDE = """
set -euo pipefail
crowdwise() {{
    printf '%s\\0' "$@" >.arguments
    env -0 >.environment
    echo >&{calls}
    read -r
    cat .printed
}}
python() {{ "$PYTHON" "$@"; }}
"""


class Shell:
    """Works in the current folder. `serve` runs on a free loopback port until the next one, or `stop`."""

    def __init__(self):
        self.served = {"CROWDWISE_URL": "http://127.0.0.1:0"}  # Until then, links lead nowhere.
        self.printed = ""  # What the commands have written to standard output.
        self._running = None

    def run(self, script):
        """Fails if any line does."""
        calls, theirs = os.pipe()
        command = ["bash", "-c", _PRELUDE.format(calls=theirs) + script]
        settings = os.environ | {"PYTHON": sys.executable, "no_proxy": "127.0.0.1"}
        with (
            subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[theirs], env=settings) as bash,
            open(calls) as waiting,
        ):
            os.close(theirs)
            for _ in waiting:
                variables = dict(entry.split("=", 1) for entry in _read(".environment"))
                with (
                    patch.dict(os.environ, self.served | variables),
                    open(".printed", "w") as out,
                    redirect_stdout(out),
                ):
                    self._crowdwise(_read(".arguments"))
                self.printed += Path(".printed").read_text("utf-8")
                os.write(bash.stdin.fileno(), b"\n")
        assert bash.returncode == 0, script

    def stop(self):
        if self._running is not None:
            server, thread = self._running
            self._running, server.should_exit = None, True
            thread.result(60)

    def _crowdwise(self, arguments):
        if arguments[0] == "serve":
            return self._serve(arguments)
        if arguments[0] == "tell":
            fill_in(*arguments[1:3])
        if "--audit" in arguments:
            audit(arguments[arguments.index("--audit") + 1])
        return _succeed(arguments)

    def _serve(self, arguments):
        self.stop()
        servers, make = [], uvicorn.Server
        with patch("uvicorn.Server", lambda config: servers.append(make(config)) or servers[0]):
            pool = ThreadPoolExecutor(1)
            thread = pool.submit(_succeed, [*arguments, "--port", "0"])
            pool.shutdown(wait=False)
            while not (servers and servers[0].started):
                assert not thread.done(), thread.result()
                time.sleep(0.01)
        self._running = servers[0], thread
        port = servers[0].servers[0].sockets[0].getsockname()[1]
        self.served = {"CROWDWISE_URL": f"http://127.0.0.1:{port}"}  # So that links lead to this server.


def _succeed(arguments):
    try:
        main(arguments)
    except SystemExit as exit:
        assert exit.code == 0, arguments  # noqa: PT017


def _read(name):
    return os.fsdecode(Path(name).read_bytes()).split("\0")[:-1]
