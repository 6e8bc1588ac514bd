"""MINPACK's Levenberg-Marquardt, with an analytic Jacobian, on a 2-24-2 network. The time is that of one evaluation."""

import time

import numpy as np
from common import GPU, cases, report
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.special import expit

Array = NDArray[np.float64]

GRID = np.arange(16) / 4 - 2
X = np.array([(x1, x2, 1) for x1 in GRID for x2 in GRID])
RHO2 = X[:, 0] ** 2 + X[:, 1] ** 2
Y = np.column_stack([X[:, 0] * np.exp(-RHO2), np.sinc(2 * RHO2 / np.pi) / 2])
HIDDEN = 24


def forward(w: Array) -> tuple[Array, Array, Array]:
    """The hidden signals with a 1 for the bias, the output weights and the outputs."""
    hidden = np.column_stack([expit(X @ w[: 3 * HIDDEN].reshape(3, HIDDEN)), X[:, 2]])
    v = w[3 * HIDDEN :].reshape(2, HIDDEN + 1)
    return hidden, v, np.tanh(hidden @ v.T)


def jacobian(w: Array) -> Array:
    hidden, v, z = forward(w)
    slope = 1 - z**2
    delta = slope[:, :, None] * v[:, :-1] * (hidden * (1 - hidden))[:, None, :-1]
    first = X[:, None, :, None] * delta[:, :, None, :]
    second = (slope[:, :, None] * np.eye(2))[:, :, :, None] * hidden[:, None, None, :]
    return np.hstack([first.reshape(Y.size, -1), second.reshape(Y.size, -1)])


for case, _ in cases("lm/2-24-2"):
    if not GPU:
        rng = np.random.default_rng(0)
        start = np.concatenate([rng.uniform(-3, 3, 3 * HIDDEN), rng.uniform(-0.2, 0.2, 2 * HIDDEN + 2)])
        began = time.perf_counter()
        fit = least_squares(lambda w: (forward(w)[2] - Y).ravel(), start, jacobian, method="lm", max_nfev=200)
        report(case, "SciPy", (time.perf_counter() - began) / fit.nfev, fit.cost / len(X))
