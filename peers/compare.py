"""Runs bench and then the peers on each group of cases, and prints the ratios as a Markdown table."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# These variables hold OpenBLAS to old kernels, which would slow the peer.
PEER_ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}

# The scripts for a group are named after it, as in train_jax.py, unless this names another stem.
STEMS = {"gemm": "kernels", "softmax": "kernels", "conv": "kernels", "kmeans": "classical", "lstsq": "classical", "pca": "classical"}


def lines(command: list[str], environment: dict[str, str] | None = None) -> list[str]:
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()


def peer_rows(group: str, device: str, precision: str, names: list[str]) -> Iterator[Row]:
    for script in sorted(Path(__file__).parent.glob(f"{STEMS.get(group, group)}_*.py")):
        if device != "cpu" or "triton" not in script.name:
            yield from map(json.loads, lines([sys.executable, str(script), device, precision, *names], PEER_ENVIRONMENT))


def time_and_error(row: Row) -> str:
    unit, size = ("µs", 1) if row["us"] < 1e3 else ("ms", 1e3) if row["us"] < 1e6 else ("s", 1e6)
    error = "" if row["error"] is None else f"{row['error']:.1e}"
    return f"{row['us'] / size:.3g} {unit} | {error}"


def table_row(ours: Row, peers: list[Row]) -> str:
    best = min((row for row in peers if row["case"] == ours["case"]), key=lambda row: row["us"], default=None)
    theirs = f"{best['peer']} | {time_and_error(best)} | {best['us'] / ours['us']:.2f}" if best else "| | |"
    return f"| `{ours['case']}` | {time_and_error(ours)} | {theirs} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bench", default="build/bench", help="the bench binary")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--float64", action="store_true")
    parser.add_argument("prefixes", nargs="*", metavar="CASE-PREFIX")
    args = parser.parse_args()
    bench = [args.bench, "--device", args.device, *["--float64"] * args.float64]

    print("| Case | Time | Error | Fastest peer | Its time | Its error | Speed-up |\n|---|--:|--:|---|--:|--:|--:|")
    hardware = ""
    for group, members in groupby(lines([*bench, "--list", *args.prefixes]), key=lambda name: name.split("/")[0]):
        names = list(members)
        ours = [json.loads(line) for line in lines([*bench, "--json", *names])]
        peers = list(peer_rows(group, args.device, "float64" if args.float64 else "float32", names))
        for row in ours:
            hardware = row["hardware"]
            print(table_row(row, peers), flush=True)
    print(f"\nOn {hardware}.")


if __name__ == "__main__":
    main()
