"""Sharing a task between cores within a microsecond, where waking a thread would take fifty.

The caller posts tickets on a board and starts on them itself. Helpers watch the board for a short
while after their last ticket, and then go back to sleep. The caller never waits for a helper to
come, so a busy machine costs speed and nothing else.
"""

import os
import platform
import threading
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from wexp.arrays import Indices
from wexp.network import threads
from wexp.network.jit import inlined, kernel
from wexp.network.simd import address, primitive
from wexp.network.tasks import call, handle

# Less work than this, some ten microseconds, is not worth a second core.
WORTH_SHARING = 1e6
# A board's entries. The counters lie on separate cache lines.
_TICKETS, _CLOSURE, _END, _FINISHED, _THREADS, _BOARD_SIZE = 0, 1, 2, 16, 32, 33
# In turns of a waiting loop, which take some 20 ns each.
_PATIENCE, _TURNS_PER_YIELD = 2**14, 2**8
_PAUSE = {"x86_64": "llvm.x86.sse2.pause", "AMD64": "llvm.x86.sse2.pause"}.get(platform.machine())


@primitive
def _read(_: Any, cell: Any) -> Any:
    return types.int64(cell), lambda _, builder, __, values: builder.load_atomic(
        values[0], "acquire", 8
    )


@primitive
def _add(_: Any, cell: Any, amount: Any) -> Any:
    """Add in one indivisible step, and return what was there."""
    return types.int64(cell, types.int64), lambda _, builder, __, values: builder.atomic_rmw(
        "add", *values, "acq_rel"
    )


@primitive
def _write(_: Any, cell: Any, value: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store_atomic(values[1], values[0], "release", 8)

    return types.none(cell, types.int64), code


def _caller_of(name: str | None) -> Any:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        if name:
            kind = ir.FunctionType(ir.VoidType(), [])
            builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])

    return primitive(lambda _: (types.none(), code))


_pause, _yield = _caller_of(_PAUSE), _caller_of("sched_yield" if os.name == "posix" else None)


@inlined
def _wait(turns: int) -> None:
    _pause()
    if turns % _TURNS_PER_YIELD == 0:  # Another thread may need this core.
        _yield()


@inlined
def _take_ticket(board: Indices, seat: int) -> bool:
    cells = address(board)
    left = _add(cells + _TICKETS, -1) if _read(cells + _TICKETS) > 0 else 0
    if left <= 0:
        return False
    # The caller posts nothing new until this ticket is finished, so these entries belong to it.
    call(board[_CLOSURE], board[_END] - left, seat)
    _add(cells + _FINISHED, 1)
    return True


@inlined
def share(board: Indices, closure: Indices, first: int, end: int) -> None:
    """Call a task with each index from `first` up to `end`, on whichever threads are there."""
    if board[_THREADS] == 1 or end - first == 1:
        for index in range(first, end):
            call(handle(closure), index, 0)
        return
    cells = address(board)
    board[_CLOSURE], board[_END], board[_FINISHED] = handle(closure), end, 0
    _write(cells + _TICKETS, end - first)
    while _take_ticket(board, 0):
        pass
    turns = 0
    while _read(cells + _FINISHED) < end - first:
        turns += 1
        _wait(turns)


@kernel
def _help(board: Indices, is_taken: NDArray[np.uint8], seat: int) -> None:
    turns = 0
    while turns < _PATIENCE and seat < _read(address(board) + _THREADS):
        turns = 1 if _take_ticket(board, seat) else turns + 1
        _wait(turns)
    is_taken[seat] = False


@cache
def _compiled_help() -> Any:
    """Compiled by the caller, since a helper must not hold the compiler's lock over a fork."""
    _help.compile((types.int64[::1], types.uint8[::1], types.int64))  # type: ignore[attr-defined]
    return _help


class _Team(threading.local):
    """Each calling thread has a board of its own."""

    def __init__(self) -> None:
        self.board, self.seats = np.ones(_BOARD_SIZE, np.int64), bytearray(threads.CORES)
        self.board[_TICKETS] = 0


_team = _Team()
ALONE = _team.board.copy()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_team.__init__)  # type: ignore[misc]


def muster() -> Indices:
    """Wake the helpers that are missing, and return the board to pass to `share`."""
    board, seats, count = _team.board, _team.seats, threads.allowed()
    board[_THREADS] = count
    while (seat := seats.find(False, 1, count)) > 0:
        seats[seat] = True
        with suppress(RuntimeError):  # Python is shutting down, and starts no more threads.
            threads.pool().submit(_compiled_help(), board, np.frombuffer(seats, np.uint8), seat)
    return board
