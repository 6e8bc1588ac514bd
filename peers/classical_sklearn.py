"""k-means, least squares and PCA through scikit-learn, on the data and with the errors of bench."""

import statistics
import time

import numpy as np
from common import GPU, PRECISION, cases, report
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, Ridge
from synthetic import Matrix, blobs, normal, smooth


def seconds_per_fit(model: BaseEstimator, *data: object) -> float:
    """The median of up to five fits, or fewer once they have taken two seconds."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 2:
        start = time.perf_counter()
        model.fit(*data)
        times.append(time.perf_counter() - start)
    return statistics.median_low(times)


def kmeans(case: str, n: int, d: int, k: int, iterations: int = 0) -> None:
    truth = normal(k, d, 1)
    x, _ = blobs(n, truth, 2)

    def loss(centres: Matrix) -> float:
        return float(cdist(x[:: 1 + n // 50_000 * 2], centres, "sqeuclidean").min(axis=1).sum())

    model = KMeans(k, init=normal(k, d, 3), max_iter=iterations, tol=0) if iterations else KMeans(k, random_state=0)
    seconds = seconds_per_fit(model, x.astype(PRECISION))
    report(case, "scikit-learn", seconds, loss(model.cluster_centers_) / loss(truth) - 1)


def lstsq(case: str, n: int, d: int) -> None:
    x, w = smooth(n, d, 0.5, 1), normal(d, 1, 2).ravel()
    for name, model in ("LinearRegression", LinearRegression()), ("Ridge by Cholesky", Ridge(0, solver="cholesky")):
        seconds = seconds_per_fit(model, x, x @ w + 3)
        report(case, f"scikit-learn ({name})", seconds, float(np.linalg.norm(model.coef_ - w) / np.linalg.norm(w)))


def pca(case: str, n: int, d: int, k: int = 50) -> None:
    x, model = smooth(n, d, 0.9, 1).astype(PRECISION), PCA(min(k, n, d))
    seconds = seconds_per_fit(model, x)
    centred, v = x - x.mean(axis=0, dtype=float), model.components_[-1].astype(float)
    image = centred.T @ (centred @ v) / (n - 1) / model.explained_variance_[-1]
    report(case, "scikit-learn", seconds, float(np.linalg.norm(image - v)))


if not GPU:
    for name, sizes in (*cases("kmeans/%dx%dk%d"), *cases("kmeans/%dx%dk%di%d")):
        kmeans(name, *sizes)
    for name, sizes in cases("lstsq/%dx%d"):
        lstsq(name, *sizes)
    for name, sizes in (*cases("pca/%dx%d"), *cases("pca/%dx%dk%d")):
        pca(name, *sizes)
