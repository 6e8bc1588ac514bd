"""Whole registrations with Hirose's BCPD, if a `bcpd` is on the PATH. The time is that of its command.

BCPD++ first downsamples. It is the faster form and the less accurate one, so both are reported where both finish in minutes."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
from common import CASES, GPU, cases, report
from numpy.typing import NDArray

Points: TypeAlias = NDArray[np.float64]

ACCELERATED = "-J300 -p -f0.3 -c1e-6 -n500 -r1"
RIGID = "-Tr -w0.1 -g1 -ux"
MOST_POINTS = 30_000  # without downsampling


def surface(n: int, seed: int) -> Points:
    """The surface that bench samples."""
    u = np.random.default_rng(seed).normal(size=(n, 3))
    u /= np.linalg.norm(u, axis=1, keepdims=True)
    x, y, z = u.T
    lumps = 0.3 * np.sin(3 * x + 1) * np.cos(2 * y) + 0.25 * np.sin(4 * z + 2 * y)
    ripples = 0.06 * np.sin(11 * x) * np.sin(9 * y + 1) * np.cos(10 * z)
    return u * (1 + lumps + ripples)[:, None] * [1.4, 0.95, 0.65]


def move(points: Points) -> Points:
    k, angle = np.cross(np.eye(3), np.array([1, 2, 3]) / np.sqrt(14)), np.radians(30)
    return points @ (np.eye(3) + np.sin(angle) * k + (1 - np.cos(angle)) * k @ k).T + [0.3, -0.2, 0.1]


def bend(points: Points) -> Points:
    return points + 0.15 * np.sin(1.5 * points[:, [1, 2, 0]])


def generate(n: int, change: Callable[[Points], Points]) -> tuple[Points, Points, Points]:
    """A source, a target with noise and 5% of outliers, and where the source belongs."""
    rng = np.random.default_rng(3)
    source, target = surface(n, 1), change(surface(n, 2)) + 0.002 * rng.normal(size=(n, 3))
    target[: n // 20] = rng.uniform(target.min(0), target.max(0), (n // 20, 3))
    return source, rng.permutation(target), change(source)


def register(case: str, points: tuple[Points, Points, Points], settings: str, downsampling: str) -> None:
    source, target, truth = points
    radius = np.sqrt(((truth - truth.mean(0)) ** 2).sum(1).mean())
    forms = {"BCPD++": downsampling} | ({"BCPD": ""} if len(source) <= MOST_POINTS else {})
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(f"{folder}/source.txt", source, "%.6f", "\t")
        np.savetxt(f"{folder}/target.txt", target, "%.6f", "\t")
        for peer, extra in forms.items():
            start = time.perf_counter()
            command = f"bcpd -x target.txt -y source.txt -q {ACCELERATED} {settings} {extra}"
            subprocess.run(command.split(), cwd=folder, capture_output=True, check=True)
            seconds = time.perf_counter() - start
            moved = next(m for m in map(np.loadtxt, Path(folder).glob("output_y*.txt")) if len(m) == len(source))
            report(case, peer, seconds, float(np.sqrt(((moved - truth) ** 2).sum(1).mean()) / radius))
            for output in Path(folder).glob("output_*"):
                output.unlink()


def scans(name: str) -> tuple[Points, Points, Points]:
    folder = Path(os.environ["WARPFIT_CORPUS"], "scans", name)
    if name != "bunny":
        target = np.loadtxt(folder / f"{name}-x.txt")
        return np.loadtxt(folder / f"{name}-y.txt"), target, target
    source, target = (
        np.loadtxt([line for line in (folder / file).read_text().partition("end_header\n")[2].splitlines() if len(line.split()) == 3])
        for file in ("bun045.ply", "bun000.ply")
    )
    matrix = np.loadtxt(folder / "T_045_to_000.txt")
    return source, target, source @ matrix[:3, :3].T + matrix[:3, 3]


# The real scans take the settings of BCPD's own demos.
SCANS = {
    "bunny": (RIGID, "-DB,10000,0.04"),
    "face": ("-w0 -b0.3 -l1e4 -g10 -K150", "-DB,5000,0.02"),
    "armadillo": ("-w0 -b2 -l50 -g10 -K70 -L100", "-DB,5000,0.02"),
}

if not GPU and shutil.which("bcpd"):
    for case_name, (count,) in cases("register/rigid/%d"):
        register(case_name, generate(count, move), RIGID, f"-DB,{min(count // 2, 10000)},0.04")
    for case_name, (count,) in cases("register/bend/%d"):
        register(case_name, generate(count, bend), "-w0.1 -b2 -l50 -g1 -K70 -L100", f"-DB,{min(count // 2, 10000)},0.04")
    for scan, (scan_settings, scan_downsampling) in SCANS.items():
        if f"register/{scan}" in CASES:
            register(f"register/{scan}", scans(scan), scan_settings, scan_downsampling)
