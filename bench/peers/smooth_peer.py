"""Graph-regularized multiplicative updates (Cai et al. 2011) on a chain, in NumPy."""

import time

import numpy as np
from protocol import serve
from sklearn_peer import Array, compute_total_divergence, wait_for_idle_blas
from sklearn_peer import Peer as Plain


def compute_roughness(h: Array) -> Array:
    steps = np.diff(h)
    squares: Array = np.einsum("cj,cj->c", steps, steps)
    return squares


class Peer(Plain):
    def fit_smooth(self, weight: float, iterations: int) -> tuple[Array, Array]:
        """The norms of W's columns are part of the penalty, as in betanmf."""
        x, w, h = self.x, self.w, self.h
        degrees = np.full(h.shape[1], 2, h.dtype)
        degrees[[0, -1]] = 1
        for _ in range(iterations):
            w = w * (x @ h.T) / (w @ (h @ h.T + np.diag(weight * compute_roughness(h))))
            gram = w.T @ w
            penalty = weight * gram.diagonal()[:, None] * h
            num = w.T @ x
            num[:, 1:] += penalty[:, :-1]
            num[:, :-1] += penalty[:, 1:]
            h = h * num / (gram @ h + penalty * degrees)
        return w, h

    def compute_smooth_objective(self, weight: float, iterations: int) -> float:
        w, h = (factor.astype(np.float64) for factor in self.fit_smooth(weight, iterations))
        penalty = weight * (w**2).sum(0) @ compute_roughness(h) / 2
        return compute_total_divergence(self.x, w, h, 2) + float(penalty)

    def time_smooth_fit(self, weight: float, iterations: int) -> float:
        start_time = time.perf_counter()
        self.fit_smooth(weight, iterations)
        elapsed = time.perf_counter() - start_time
        wait_for_idle_blas()
        return elapsed


if __name__ == "__main__":
    serve(Peer())
