"""One exact E-step of Coherent Point Drift on a GPU, as two fused Triton reductions in the manner of KeOps."""

import math

import torch
import triton
import triton.language as tl
from common import DEVICE, cases, report, seconds_per_call
from estep_torch import OUTLIER, VARIANCE, estep

TILINGS = [(128, 4, 1), (256, 4, 2), (32, 64, 4), (64, 32, 4), (16, 128, 4)]


@triton.autotune([triton.Config({"ROWS": r, "COLS": c}, num_warps=w) for r, c, w in TILINGS], key=["n", "MOMENTS"])
@triton.jit
def gauss_sums(
    a: tl.tensor,
    b: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    n: int,
    scale: float,
    MOMENTS: tl.constexpr,
    ROWS: tl.constexpr,
    COLS: tl.constexpr,
) -> None:
    i = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    ax = tl.load(a + i, i < n)[:, None] * scale
    ay = tl.load(a + n + i, i < n)[:, None] * scale
    az = tl.load(a + 2 * n + i, i < n)[:, None] * scale
    s = tl.zeros((ROWS, COLS), tl.float32)
    sx, sy, sz = s, s, s
    for start in range(0, n, COLS):
        j = start + tl.arange(0, COLS)
        bx = tl.load(b + j, j < n, 0.0)[None, :]
        by = tl.load(b + n + j, j < n, 0.0)[None, :]
        bz = tl.load(b + 2 * n + j, j < n, 0.0)[None, :]
        dx, dy, dz = ax - bx * scale, ay - by * scale, az - bz * scale
        e = tl.exp2(-(dx * dx + dy * dy + dz * dz)) * tl.load(weight + j, j < n, 0.0)[None, :]
        s += e
        if MOMENTS:
            sx += e * bx
            sy += e * by
            sz += e * bz
    tl.store(out + i, tl.sum(s, 1), i < n)
    if MOMENTS:
        tl.store(out + n + i, tl.sum(sx, 1), i < n)
        tl.store(out + 2 * n + i, tl.sum(sy, 1), i < n)
        tl.store(out + 3 * n + i, tl.sum(sz, 1), i < n)


def fused(z: torch.Tensor, y: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """The sums that `estep` returns, for points that are columns."""
    n = z.shape[1]
    scale = math.sqrt(0.5 / VARIANCE * math.log2(math.e))
    columns, rows = z.new_empty(n), z.new_empty(4, n)
    launch = gauss_sums[lambda meta: (triton.cdiv(n, meta["ROWS"]),)]
    launch(y, z, torch.ones_like(columns), columns, n, scale, False)
    inverse = 1 / (columns + OUTLIER)
    launch(z, y, inverse, rows, n, scale, True)
    return rows[0], columns * inverse, rows[1:].T


def seconds(points: int) -> float:
    z, y = torch.rand(2, 3, points, device=DEVICE)
    few_z, few_y = z[:, :1000].contiguous(), y[:, :1000].contiguous()
    exact = estep(few_z.T.double(), few_y.T.double())[2]
    torch.testing.assert_close(fused(few_z, few_y)[2].double(), exact, rtol=1e-3, atol=1e-5)
    return seconds_per_call(lambda: fused(z, y), torch.cuda.synchronize)


for name, (count,) in cases("estep/%d"):
    report(name, "Triton", seconds(count))
