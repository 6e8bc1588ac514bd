"""Batched GEMM through NumPy and the BLAS that it is built with."""

import numpy as np
from common import GPU, PRECISION, cases, report, seconds_per_call
from threadpoolctl import threadpool_info


def gemm(case: str, batch: int, m: int, n: int, k: int) -> None:
    rng = np.random.default_rng(0)
    a, b, c = (rng.normal(size=shape).astype(PRECISION) for shape in [(batch, m, k), (batch, k, n), (batch, m, n)])
    seconds = seconds_per_call(lambda: np.matmul(a, b, out=c))
    exact = a[:64].astype(float) @ b[:64].astype(float)
    blas = next(pool["internal_api"] for pool in threadpool_info() if pool["user_api"] == "blas")
    report(case, f"NumPy ({blas})", seconds, float(np.linalg.norm(c[:64] - exact) / np.linalg.norm(exact)))


if not GPU:
    for name, (count, size) in cases("gemm/%dx%d^3"):
        gemm(name, count, size, size, size)
    for name, shape in cases("gemm/%dx%dx%dx%d"):
        gemm(name, *shape)
