"""Small tools for tests that run real processes."""

import socket
import time
from contextlib import suppress

import psutil


class Startable:
    """A context manager that calls `start`, and cleans up even if that fails halfway."""

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, what, seconds=120):
    """Poll until `condition()` is true, and return it. The limit only ends a test that hangs."""
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(0.03)
    return outcome


def is_gone(process):
    """True for a zombie too: in a container, nobody may be there to collect an orphan."""
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def send(process, number):
    """Signal a `psutil.Process`, which makes sure that its id was not reused."""
    with suppress(psutil.NoSuchProcess):
        process.send_signal(number)
