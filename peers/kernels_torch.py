"""Batched GEMM, softmax and convolution through PyTorch (cuBLAS and cuDNN, or its CPU libraries)."""

from collections.abc import Callable

import torch
from common import DEVICE, GPU, PRECISION, cases, report, seconds_per_call

torch.backends.cudnn.benchmark = True
torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(*shape, device=DEVICE, dtype=getattr(torch, PRECISION))


def measure(case: str, call: Callable[[], torch.Tensor], exact: torch.Tensor) -> None:
    """Times a call whose result starts with the exact values."""
    error = float((call()[: len(exact)] - exact).norm() / exact.norm())
    report(case, "PyTorch", seconds_per_call(call, torch.cuda.synchronize if GPU else lambda: None), error)


def gemm(case: str, batch: int, m: int, n: int, k: int) -> None:
    a, b, c = normal(batch, m, k), normal(batch, k, n), normal(batch, m, n)
    measure(case, lambda: torch.bmm(a, b, out=c), a[:64].double() @ b[:64].double())


def softmax(case: str, rows: int, columns: int) -> None:
    x, p = normal(rows, columns), normal(rows, columns)
    measure(case, lambda: torch.softmax(x, 1, out=p), torch.softmax(x[:64].double(), 1))


def conv(case: str, layout: torch.memory_format, sizes: list[int]) -> None:
    images, inputs, side, outputs, k, stride = (*sizes, 1)[:6]
    x = normal(images, inputs, side, side).to(memory_format=layout)
    w = normal(outputs, inputs, k, k).to(memory_format=layout)
    exact = torch.conv2d(x[:1].double(), w.double(), stride=stride, padding=k // 2)
    measure(case, lambda: torch.conv2d(x, w, stride=stride, padding=k // 2), exact)


for name, (count, size) in cases("gemm/%dx%d^3"):
    gemm(name, count, size, size, size)
for name, shape in cases("gemm/%dx%dx%dx%d"):
    gemm(name, *shape)
for name, shape in cases("softmax/%dx%d"):
    softmax(name, *shape)
for name, shape in [*cases("conv/%dx%dx%d^2->%dk%d"), *cases("conv/%dx%dx%d^2->%dk%ds%d")]:
    conv(name, torch.contiguous_format, shape)
    conv(name, torch.channels_last, shape)
