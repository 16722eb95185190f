"""Measuring contenders in turn, and printing the result."""

import re
import statistics
import time
from pathlib import Path

# Rows × S. The last three are odd sizes that no kernel was tuned on.
SHAPES = [
    (90, [4, 7, 3]),
    (618, [8, 10, 1]),
    (5_740, [4, 8, 1]),
    (1_078, [64, 16, 10]),
    (12_000, [16, 32, 26]),
    (12_000, [64, 64, 1]),
    (100_000, [10, 10, 1]),
    (5_000, [20, 32, 16, 4]),
    (333, [13, 5, 2]),
    (2_501, [37, 23, 9, 3]),
    (7_777, [3, 51, 1]),
]
# Seconds between two contenders, in which the first one's threads stop spinning.
PAUSE = 0.15


def seconds_of(call, calls=1):
    began = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - began) / calls


def memory_of(pid, field):
    """Bytes in a field of a Linux process's status, such as VmRSS or its peak, VmHWM."""
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


def race(contenders, rounds=5, at_least=0.15, pause=PAUSE):
    """Seconds a call for each contender in each round. They take turns, after a warm-up.

    A set-up over five times slower than the best of its library (the name up to the first comma)
    is dropped after the warm-up.
    """
    for call in contenders.values():
        call()
    first = {name: seconds_of(call) for name, call in contenders.items()}
    times = {}
    for name, seconds in first.items():
        kin = [first[other] for other in first if other.split(",")[0] == name.split(",")[0]]
        if seconds <= 5 * min(kin):
            times[name] = []
    for _ in range(rounds):
        for name, found in times.items():
            time.sleep(pause)
            found.append(seconds_of(contenders[name], max(1, int(at_least / first[name]))))
    return times


def report(label, times, ours="wexp"):
    """Print our time and its ratio to the fastest peer's, with the range over rounds."""
    medians = {name: statistics.median(found) for name, found in times.items()}
    peer = min((name for name in times if not name.startswith(ours)), key=medians.get)
    ratios = [theirs / own for theirs, own in zip(times[peer], times[ours], strict=True)]
    ratio = statistics.median(ratios)
    print(
        f"{label:42} {medians[ours] * 1e3:10.3f} ms {ratio:7.1f}× "
        f"({min(ratios):.1f} to {max(ratios):.1f})  {peer}",
        flush=True,
    )
    return ratio


def conclude(ratios, name=""):
    label = f"{name} geometric mean".strip()
    spread = f"({min(ratios):.1f} to {max(ratios):.1f})"
    print(f"{label:56} {statistics.geometric_mean(ratios):7.1f}× {spread}\n", flush=True)
