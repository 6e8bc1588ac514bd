"""One PyTorch training step, with the data on the device: eager on a CPU, compiled and in a CUDA graph on a GPU."""

from collections.abc import Callable
from itertools import pairwise

import torch
from common import DEVICE, GPU, PRECISION, networks, report, seconds_per_call
from torch import nn

STEPS_PER_GRAPH = 10

torch.set_default_dtype(getattr(torch, PRECISION))
torch.backends.cudnn.benchmark = True
torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False


def build(widths: tuple[int, ...], batch: int) -> tuple[nn.Module, torch.Tensor, torch.Tensor]:
    if widths:
        layers = [layer for inputs, outputs in pairwise(widths) for layer in (nn.Linear(inputs, outputs), nn.ReLU())]
        return nn.Sequential(*layers[:-1]), torch.rand(batch, widths[0]), torch.randint(widths[-1], (batch,))
    model = nn.Sequential(
        *(nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(3136, 128), nn.ReLU(), nn.Linear(128, 10)),
    )
    return model.to(memory_format=torch.channels_last), torch.rand(batch, 1, 28, 28), torch.randint(10, (batch,))


def seconds_in_graph(step: Callable[[], None]) -> float:
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(STEPS_PER_GRAPH):
            step()
    return seconds_per_call(graph.replay, torch.cuda.synchronize) / STEPS_PER_GRAPH


def seconds_per_step(widths: tuple[int, ...], batch: int, optimiser: str) -> float:
    model, x, y = (part.to(DEVICE) for part in build(widths, batch))
    if optimiser == "adam":
        rule = torch.optim.Adam(model.parameters(), 1e-4, fused=True, capturable=GPU)
    else:
        rule = torch.optim.SGD(model.parameters(), 1e-3, foreach=GPU)
    torch.compiler.reset()
    loss = torch.compile(lambda: nn.functional.cross_entropy(model(x), y), dynamic=False, disable=not GPU)

    def step() -> None:
        rule.zero_grad()
        loss().backward()
        rule.step()

    return seconds_in_graph(step) if GPU else seconds_per_call(step)


for name, sizes, samples, rule_name in networks():
    report(name, "PyTorch", seconds_per_step(sizes, samples, rule_name))
