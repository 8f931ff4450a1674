"""Starting a server on loopback, and ending it."""

import socket
import subprocess
from contextlib import ExitStack, closing, contextmanager

from tests.commands import eventually


def free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def is_listening(port):
    with closing(socket.socket()) as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, port, log, **options):
    """The process, once it listens on `port`. What it prints is added to the file `log`."""
    with log.open("a") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=subprocess.STDOUT, **options
        )

    def started():
        assert process.poll() is None, log.read_text()
        return is_listening(port)

    try:
        eventually(started, 240)
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
