"""The data of the Go package internal/synthetic, from the same formulas."""

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]


def normal(rows: int, cols: int, seed: int) -> Matrix:
    z = np.uint64(seed << 40) + np.arange(1, rows * cols + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    z ^= z >> np.uint64(31)
    u, v = ((z >> np.uint64(32)) + 1.0) / 2**32, z.astype(np.uint32) / 2**32
    return np.asarray(np.sqrt(-2 * np.log(u)) * np.cos(2 * np.pi * v)).reshape(rows, cols)


def blobs(n: int, centres: Matrix, seed: int) -> tuple[Matrix, NDArray[np.int64]]:
    labels = np.arange(n) % len(centres)
    return normal(n, centres.shape[1], seed) + centres[labels], labels


def smooth(rows: int, cols: int, correlation: float, seed: int) -> Matrix:
    x = normal(rows, cols, seed).T.copy()
    for j in range(1, cols):
        x[j] = correlation * x[j - 1] + np.sqrt(1 - correlation**2) * x[j]
    return x.T.copy()
