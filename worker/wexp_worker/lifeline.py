"""A child's two pipes to its pool. It imports nothing heavy, so it works from the first moment.

The pool sends its settings, and then `wake` and `threads N`, one a line. The child sends `alive`,
`busy`, `idle` and `ended JOB [STUDY]`. When stdin closes, the pool is closing or has died.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from wexp.network.threads import set_threads

PULSE_SECONDS = 1.0
FAREWELL_SECONDS = 3.0


class Lifeline:
    def __init__(self) -> None:
        # Ctrl-C reaches the whole process group, and the pool answers it for all.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: _in_background(self._leave))
        self._out = os.dup(1)
        os.dup2(2, 1)  # A stray print goes to the log, not to the pool.
        self.woken = threading.Event()
        self.before_leaving: Callable[[], None] = lambda: None
        self.settings_json = sys.stdin.readline()
        if not self.settings_json:
            sys.exit()
        _in_background(self._listen)
        _in_background(self._pulse)

    def say(self, message: str) -> None:
        with suppress(OSError):
            os.write(self._out, f"{message}\n".encode())

    def _listen(self) -> None:
        for line in sys.stdin:
            match line.split():
                case ["wake"]:
                    self.woken.set()
                case ["threads", count]:
                    set_threads(int(count))
        self._leave()

    def _pulse(self) -> None:
        while True:
            self.say("alive")
            time.sleep(PULSE_SECONDS)

    def _leave(self) -> None:
        """Exit without waiting for the main thread, which may be compiling or in a kernel."""
        _in_background(self.before_leaving).join(FAREWELL_SECONDS)
        os._exit(0)


def _in_background(function: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=function, daemon=True)
    thread.start()
    return thread
