"""scikit-learn's NMF, and the rate of its BLAS."""

import time
import warnings
from typing import Any, cast
from unittest.mock import patch

import numpy as np
import sklearn
from numpy.typing import NDArray
from protocol import Shared, SharedSparse, read, serve
from scipy import sparse
from scipy.special import kl_div
from sklearn.decomposition import NMF, non_negative_factorization
from threadpoolctl import threadpool_info

Array = NDArray[Any]


def compute_divergence(x: Array, s: Array, beta: float) -> float:
    if beta == 1:
        return float(np.sum(kl_div(x, s)))
    if beta == 0:
        return float(np.sum(x / s - np.log(x / s) - 1))
    if beta == 2:
        return float(np.sum((x - s) ** 2) / 2)
    total = np.sum(x**beta + (beta - 1) * s**beta - beta * x * np.where(x > 0, s, 1) ** (beta - 1))
    return float(total / (beta * (beta - 1)))


def read_matrix(x: Shared | SharedSparse) -> Array | sparse.csr_array:
    """Return a dense array, or a sparse one in CSR with 32-bit indices."""
    if "path" in x:
        return read(cast(Shared, x))
    arrays = read(x["data"]), read(x["indices"]), read(x["indptr"]).astype(np.int32)
    kind = sparse.csc_array if x["by_column"] else sparse.csr_array
    return kind(arrays, shape=x["shape"]).tocsr()


def compute_total_divergence(x: Array | sparse.csr_array, w: Array, h: Array, beta: float) -> float:
    """Compute in float64, by blocks of rows unless the sum over the zeros has a closed form."""
    w, h, rows = w.astype(np.float64), h.astype(np.float64), max(1, (1 << 20) // h.shape[1])
    if not isinstance(x, np.ndarray) and beta in (1, 2):
        stored = x.tocoo()
        s = sum(u[stored.row] * v[stored.col] for u, v in zip(w.T, h, strict=True))
        full_sum = w.sum(0) @ h.sum(1) if beta == 1 else np.sum((w.T @ w) * (h @ h.T)) / 2
        zeros = float(full_sum - np.sum(s**beta) / beta)
        return compute_divergence(stored.data.astype(np.float64), np.asarray(s), beta) + zeros
    total = 0.0
    for i in range(0, len(w), rows):
        block = x[i : i + rows].astype(np.float64)
        dense = block if isinstance(block, np.ndarray) else block.toarray()
        total += compute_divergence(dense, w[i : i + rows] @ h, beta)
    return total


def wait_for_idle_blas() -> None:
    """Wait until the BLAS's threads stop spinning, which would slow the next timing."""
    pause = 0.01
    for _ in range(100):
        used = time.process_time()
        time.sleep(pause)
        if time.process_time() - used < pause / 4:
            return


class Peer:
    def get_version(self) -> str:
        blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
        name = " ".join(
            str(blas[key]) for key in ("internal_api", "version", "architecture") if key in blas
        )
        return f"scikit-learn {sklearn.__version__} on {name}, {blas['num_threads']} threads"

    def load_problem(
        self, beta: float, w: Shared, h: Shared, x: Shared | SharedSparse | None = None
    ) -> None:
        if x is not None:
            self.x = read_matrix(x)
        self.w, self.h, self.beta = read(w), read(h), beta

    def fit(self, iterations: int) -> tuple[Array, Array]:
        w, h, done = non_negative_factorization(
            self.x,
            self.w.copy(),
            self.h.copy(),
            n_components=self.h.shape[0],
            init="custom",
            solver="mu",
            beta_loss=self.beta,
            tol=0,
            max_iter=iterations,
        )
        if done != iterations or w.dtype != self.x.dtype:
            raise RuntimeError(f"scikit-learn ran {done} of {iterations} iterations in {w.dtype}")
        return w, h

    def time_iterations(self, iterations: int) -> float:
        # With tol=0 the loss is computed once and never used. It costs up to twenty
        # iterations, mostly in page faults, whose noise would dominate a difference of times.
        with patch("sklearn.decomposition._nmf._beta_divergence", return_value=1.0):
            self.fit(1)  # the first access to newly allocated memory can be much slower
            start_time = time.perf_counter()
            self.fit(iterations)
            elapsed = time.perf_counter() - start_time
        wait_for_idle_blas()
        return elapsed

    def compute_loss(self, iterations: int) -> float:
        return compute_total_divergence(self.x, *self.fit(iterations), self.beta)

    def load_matrix(self, x: Shared | SharedSparse) -> None:
        self.x = read_matrix(x)

    def fit_with_defaults(self, k: int, beta: float) -> tuple[Array, NMF]:
        """Fit with the defaults at beta = 2, and otherwise with 200 multiplicative updates."""
        others = {} if beta == 2 else {"solver": "mu", "beta_loss": beta, "tol": 0}
        model = NMF(k, random_state=0, **others)
        with warnings.catch_warnings(action="ignore"):
            return model.fit_transform(self.x), model

    def run_default_fit(self, k: int, beta: float) -> dict[str, float]:
        w, model = self.fit_with_defaults(k, beta)
        loss = compute_total_divergence(self.x, w, model.components_, beta)
        wait_for_idle_blas()
        return {"iterations": model.n_iter_, "loss": loss}

    def time_default_fit(self, k: int, beta: float, iterations: int) -> float:
        start_time = time.perf_counter()
        _, model = self.fit_with_defaults(k, beta)
        elapsed = time.perf_counter() - start_time
        if model.n_iter_ != iterations:
            raise RuntimeError(f"scikit-learn ran {model.n_iter_} iterations, then {iterations}")
        wait_for_idle_blas()
        return elapsed

    def save_matrix(self, path: str) -> None:
        sparse.save_npz(path, self.x, compressed=False)

    def load_operand(self, block: Shared) -> float:
        """Load the vectors to multiply, and return the squared norm of the result."""
        self.block = read(block).squeeze()
        return float(np.sum(np.abs(self.x @ self.block).astype(np.float64) ** 2))

    def time_products(self, iterations: int) -> float:
        start_time = time.perf_counter()
        for _ in range(iterations):
            self.x @ self.block
        return time.perf_counter() - start_time

    def measure_gemm_rate(self, size: int) -> float:
        """Return the best FLOP/s of several square products, for floats of size bytes."""
        side = 3072
        a, b, c = (np.ones((side, side), f"f{size}") for _ in range(3))
        best = float("inf")
        for _ in range(5):
            start_time = time.perf_counter()
            np.matmul(a, b, out=c)
            best = min(best, time.perf_counter() - start_time)
        wait_for_idle_blas()
        return 2 * side**3 / best


if __name__ == "__main__":
    serve(Peer())
