"""What the peer scripts share. Each takes `DEVICE PRECISION CASE...`, passes over the cases that are
not its own, and prints a JSON object for each result."""

import json
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator

DEVICE, PRECISION, *CASES = sys.argv[1:]
GPU = DEVICE != "cpu"

# The layer widths, the batch size and the optimiser. No widths means the convolutional network:
# 3x3x32, ReLU, max 2, 3x3x64, ReLU, max 2, 128, ReLU, 10.
NETWORKS: dict[str, tuple[tuple[int, ...], int, str]] = {
    "train/pattern": ((784, 40, 10), 1, "sgd"),
    "train/spiral": ((2, 100, 3), 300, "sgd"),
    "train/mlp": ((784, 1000, 10), 128, "adam"),
    "train/cnn": ((), 128, "adam"),
    "train/wide": ((784, 4096, 4096, 10), 1024, "adam"),
}


def cases(pattern: str) -> Iterator[tuple[str, list[int]]]:
    """Yields the requested cases that fit a name with %d for each size, and their sizes."""
    expression = re.escape(pattern).replace("%d", r"(\d+)")
    for case in CASES:
        if match := re.fullmatch(expression, case):
            yield case, [int(size) for size in match.groups()]


def networks() -> Iterator[tuple[str, tuple[int, ...], int, str]]:
    """Yields the requested training cases, with their widths, batch size and optimiser."""
    yield from ((case, *NETWORKS[case]) for case in CASES if case in NETWORKS)
    for case, (inputs, hidden, classes, batch) in cases("train/%d-%d-%dx%d"):
        yield case, (inputs, hidden, classes), batch, "adam"


def seconds_per_call(call: Callable[[], object], wait: Callable[[], object] = lambda: None) -> float:
    """The median, over five rounds of 0.15 s, of the mean time of a call, after a warm-up."""

    def run(count: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return (time.perf_counter() - start) / count

    run(1)
    once = run(2)
    count = max(1, min(5000, int(0.15 / once)))
    return statistics.median(run(count) for _ in range(5 if once < 0.75 else 3))


def report(case: str, peer: str, seconds: float, error: float | None = None) -> None:
    """Prints one result. The error is measured as bench measures it for that case."""
    print(json.dumps({"case": case, "peer": peer, "us": seconds * 1e6, "error": error}), flush=True)
