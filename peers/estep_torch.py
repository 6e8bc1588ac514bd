"""One exact E-step of Coherent Point Drift in the dense form that pycpd and probreg use, through PyTorch."""

import torch
from common import DEVICE, GPU, cases, report, seconds_per_call

VARIANCE, OUTLIER = 0.01, 1e-3
MOST_POINTS = 50_000 if GPU else 20_000  # the matrix must fit in memory


def estep(z: torch.Tensor, y: torch.Tensor) -> tuple[torch.Tensor, ...]:
    p = torch.cdist(z, y).square_().mul_(-0.5 / VARIANCE).exp_()
    p /= p.sum(0) + OUTLIER
    return p.sum(1), p.sum(0), p @ y


def seconds(points: int) -> float:
    z, y = torch.rand(2, points, 3, device=DEVICE)
    return seconds_per_call(lambda: estep(z, y), torch.cuda.synchronize if GPU else lambda: None)


if __name__ == "__main__":
    for name, (count,) in cases("estep/%d"):
        if count <= MOST_POINTS:
            report(name, "PyTorch, dense", seconds(count))
