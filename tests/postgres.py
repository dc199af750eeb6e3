"""A throwaway PostgreSQL server on a free loopback port."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path


def binaries():
    """The folder of the server's programs, which Debian keeps off the PATH, or None."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


@contextmanager
def server(programs):
    """Yields its URL."""
    with tempfile.TemporaryDirectory(prefix="crowdwise-postgres-") as name:
        folder, password, options = Path(name), secrets.token_hex(12), {"cwd": name}
        data, log = folder / "data", folder / "log"
        (folder / "password").write_text(password)
        if os.geteuid() == 0:  # It refuses to run as root.
            options |= {"user": "nobody", "extra_groups": []}
            for path in (folder, folder / "password"):
                shutil.chown(path, "nobody")
        setup = ["--username=tester", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "--no-locale"]
        made = subprocess.run(
            [programs / "initdb", *setup, "--encoding=UTF8", data], capture_output=True, text=True, **options
        )
        assert made.returncode == 0, made.stderr
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = str(free.getsockname()[1])
        command = [programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        with log.open("w") as output, subprocess.Popen(command, stderr=output, **options) as process:
            try:
                deadline = time.monotonic() + 60
                while "ready to accept connections" not in log.read_text():
                    assert process.poll() is None, log.read_text()
                    assert time.monotonic() < deadline, log.read_text()
                    time.sleep(0.05)
                yield f"postgresql://tester:{password}@127.0.0.1:{port}/postgres"
            finally:
                process.send_signal(signal.SIGINT)
