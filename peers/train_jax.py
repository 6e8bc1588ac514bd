"""One JAX training step inside a compiled scan, with the data on the device."""

from itertools import pairwise
from typing import Any

import jax
import optax
from common import GPU, PRECISION, networks, report, seconds_per_call

jax.config.update("jax_platforms", "cuda" if GPU else "cpu")
jax.config.update("jax_enable_x64", PRECISION == "float64")
jax.config.update("jax_default_matmul_precision", "float32")

Layers = list[tuple[jax.Array, jax.Array]]
KEY = jax.random.key(0)


def layer(*shape: int) -> tuple[jax.Array, jax.Array]:
    return 0.03 * jax.random.normal(KEY, shape), jax.numpy.zeros(shape[-1])


def loss(layers: Layers, x: jax.Array, y: jax.Array) -> jax.Array:
    for i, (w, b) in enumerate(layers):
        if w.ndim == 4:
            x = jax.lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
            images, height, width, channels = x.shape
            x = jax.nn.relu(x + b).reshape(images, height // 2, 2, width // 2, 2, channels).max((2, 4))
        else:
            x = x.reshape(len(x), -1) @ w + b
            x = x if i == len(layers) - 1 else jax.nn.relu(x)
    return optax.softmax_cross_entropy_with_integer_labels(x, y).mean()


def seconds_per_step(widths: tuple[int, ...], batch: int, optimiser: str) -> float:
    layers = [layer(*pair) for pair in pairwise(widths)] or [*(layer(3, 3, 1, 32), layer(3, 3, 32, 64), layer(3136, 128), layer(128, 10))]
    heavy = not widths or batch * sum(w.size for w, _ in layers) > 1e9
    steps = (20 if GPU else 1) if heavy else 400 if GPU or optimiser == "sgd" else 40
    xs = jax.random.uniform(KEY, (steps, batch, *(widths[:1] or (28, 28, 1))))
    ys = jax.random.randint(KEY, (steps, batch), 0, len(layers[-1][1]))
    rule = optax.adam(1e-4) if optimiser == "adam" else optax.sgd(1e-3)

    def step(state: tuple[Layers, Any], example: tuple[jax.Array, jax.Array]) -> tuple[tuple[Layers, Any], None]:
        updates, moments = rule.update(jax.grad(loss)(state[0], *example), state[1])
        return (optax.apply_updates(state[0], updates), moments), None

    epoch = jax.jit(lambda state, xs, ys: jax.lax.scan(step, state, (xs, ys), unroll=4)[0])
    state = layers, rule.init(layers)
    return seconds_per_call(lambda: jax.block_until_ready(epoch(state, xs, ys))) / steps


for name, sizes, samples, rule_name in networks():
    report(name, "JAX", seconds_per_step(sizes, samples, rule_name))
