"""Sharing a task between cores within a microsecond, where waking a thread would take fifty.

The caller posts tickets on a board and starts on them itself. Helpers watch the board for a short
while after their last ticket, and then go back to sleep. The caller never waits for a helper to
come, so a busy machine costs speed and nothing else.
"""

import os
import threading
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from wexp.arrays import Indices
from wexp.network import atomics, threads
from wexp.network.jit import inlined, kernel
from wexp.network.simd import address, variable
from wexp.network.tasks import call, handle

# Less work than this, some ten microseconds, is not worth a second core.
WORTH_SHARING = 1e6
# A process that stands back offers its core to others after so much work.
WORK_BETWEEN_OFFERS = 10_000_000
# After an offer it keeps the core for a twentieth of the time it was away, so it cannot starve.
_WORK_PER_NANOSECOND_AWAY = 5
# A board's entries. Each counter has a cache line to itself, and each seat its sum of work done.
_LINE = 16
_TICKETS, _CLOSURE, _END, _WORK = range(4)
_FINISHED, _THREADS, _STANDS_BACK, _DONE = _LINE, 2 * _LINE, 2 * _LINE + 1, 3 * _LINE
# In turns of a waiting loop, which take some 20 ns each.
_PATIENCE, _TURNS_BETWEEN_OFFERS = 2**14, 2**8
# A helper then takes so many naps of some 70 µs, since no kernel can call it back once it is gone.
_NAPS = 64


@inlined
def count_work(board: Indices, seat: int, work: int) -> None:
    """Linux lets even a process of low priority finish its time slice, of several milliseconds."""
    if board[_STANDS_BACK]:
        done = address(board) + (_DONE + seat * _LINE)
        done[0] += work
        if done[0] >= WORK_BETWEEN_OFFERS:
            before = atomics.nanoseconds()
            atomics.offer_core()
            done[0] = (before - atomics.nanoseconds()) * _WORK_PER_NANOSECOND_AWAY


@inlined
def _wait(turns: int) -> None:
    atomics.pause()
    if turns > _PATIENCE:  # An idle core can take over a thread that has lost its own.
        atomics.nap()
    elif turns % _TURNS_BETWEEN_OFFERS == 0:
        atomics.offer_core()


@inlined
def _take_ticket(board: Indices, seat: int) -> bool:
    cells = address(board)
    left = atomics.add(cells + _TICKETS, -1) if atomics.read(cells + _TICKETS) > 0 else 0
    if left <= 0:
        return False
    # The caller posts nothing new until this ticket is finished, so these entries belong to it.
    work = board[_WORK]
    call(board[_CLOSURE], board[_END] - left, seat)
    atomics.add(cells + _FINISHED, 1)
    count_work(board, seat, work)
    return True


@inlined
def share(board: Indices, closure: Indices, first: int, end: int, work: int) -> None:
    """Call a task with each index from `first` up to `end`, at about this much work each."""
    if board[_THREADS] == 1 or end - first == 1:
        for index in range(first, end):
            call(handle(closure), index, 0)
            count_work(board, variable(0), work)
        return
    cells = address(board)
    board[_CLOSURE], board[_END], board[_WORK], board[_FINISHED] = handle(closure), end, work, 0
    atomics.write(cells + _TICKETS, end - first)
    while _take_ticket(board, variable(0)):
        pass
    turns = 0
    while atomics.read(cells + _FINISHED) < end - first:
        turns += 1
        _wait(turns)


@kernel
def _help(board: Indices, is_taken: NDArray[np.uint8], seat: int) -> None:
    turns = 0
    while turns < _PATIENCE + _NAPS and seat < atomics.read(address(board) + _THREADS):
        turns = 1 if _take_ticket(board, seat) else turns + 1
        _wait(turns)
    is_taken[seat] = False


@cache
def compile_helper() -> Any:
    """Compiled by the caller, since a helper must not hold the compiler's lock over a fork."""
    _help.compile((types.int64[::1], types.uint8[::1], types.int64))  # type: ignore[attr-defined]
    return _help


class _Team(threading.local):
    """Each calling thread has a board of its own."""

    def __init__(self) -> None:
        self.board = np.zeros(_DONE + threads.CORES * _LINE, np.int64)
        self.seats = bytearray(threads.CORES)


_team = _Team()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_team.__init__)  # type: ignore[misc]


def muster(wanted: int) -> Indices:
    """Wake helpers until so many threads are there, and return the board to pass to `share`."""
    board, seats, allowed = _team.board, _team.seats, threads.allowed()
    board[_THREADS], board[_STANDS_BACK] = allowed, threads.stands_back()
    while wanted > 1 and (seat := seats.find(False, 1, min(wanted, allowed))) > 0:
        helper, seats[seat] = compile_helper(), True
        with suppress(RuntimeError):  # Python is shutting down, and starts no more threads.
            threads.pool().submit(helper, board, np.frombuffer(seats, np.uint8), seat)
    return board
