"""Minimal sparse multiplicative updates and products, on cuSPARSE through PyTorch."""

import time
import warnings
from collections.abc import Callable, Sequence

import torch
from protocol import Shared, SharedSparse, read, serve
from torch import Tensor


def with_values(x: Tensor, values: Tensor) -> Tensor:
    return torch.sparse_csr_tensor(x.crow_indices(), x.col_indices(), values, x.shape)


def upload_with_transpose(shared: SharedSparse) -> list[Tensor]:
    arrays = [read(a) for a in (shared["indptr"], shared["indices"], shared["data"])]
    return upload_arrays_with_transpose(arrays, shared["shape"], shared["by_column"])


def upload_arrays_with_transpose(
    arrays: Sequence[object], shape: Sequence[int], by_column: bool
) -> list[Tensor]:
    """Return X and its transpose in CSR with 32-bit indices, the fastest for cuSPARSE."""
    starts, indices, values = (torch.as_tensor(a).cuda() for a in arrays)
    order = -1 if by_column else 1
    compressed = torch.sparse_csr_tensor(
        starts.long(), indices.long(), values, tuple(shape)[::order]
    )
    return [
        torch.sparse_csr_tensor(a.crow_indices().int(), a.col_indices().int(), a.values(), a.shape)
        for a in (compressed, compressed.t().to_sparse_csr())
    ][::order]


def sample_product(x: Tensor, u: Tensor, v: Tensor) -> Tensor:
    """Return the entries of u @ v.T at the positions that x stores."""
    return torch.sparse.sampled_addmm(x, u, v.T, beta=0).values()


def update_factor(x: Tensor, u: Tensor, v: Tensor, beta: float) -> Tensor:
    """Return the updated u. The only clamp is the one that keeps an empty row at 0."""
    if beta == 2:
        return u * (x @ v) / (u @ (v.T @ v)).clamp_(min=1e-30)
    return u * (with_values(x, x.values() / sample_product(x, u, v)) @ v) / v.sum(0)


def compute_sparse_divergence(x: Tensor, w: Tensor, h: Tensor, beta: float) -> float:
    w, h, stored = w.double(), h.double(), x.values().double()
    s = sample_product(with_values(x, stored), w, h)
    if beta == 2:
        return float((stored * (stored - 2 * s)).sum() + ((w.T @ w) * (h.T @ h)).sum()) / 2
    return float((torch.xlogy(stored, stored / s) - stored).sum() + w.sum(0) @ h.sum(0))


def time_calls(iterations: int, step: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start_time = time.perf_counter()
    for _ in range(iterations):
        step()
    torch.cuda.synchronize()
    return time.perf_counter() - start_time


class Peer:
    w: Tensor
    h: Tensor

    def get_version(self) -> str:
        return str(torch.__version__)

    def load_matrix(self, x: SharedSparse) -> None:
        self.x, self.transposed = upload_with_transpose(x)
        torch.cuda.empty_cache()

    def load_problem(
        self, beta: float, w: Shared, h: Shared, x: SharedSparse | None = None
    ) -> None:
        if x is not None:
            self.load_matrix(x)
        self.start = torch.from_numpy(read(w)).cuda(), torch.from_numpy(read(h).T.copy()).cuda()
        self.beta = beta

    def step(self) -> None:
        self.w = update_factor(self.x, self.w, self.h, self.beta)
        self.h = update_factor(self.transposed, self.h, self.w, self.beta)

    def time_iterations(self, iterations: int) -> float:
        self.w, self.h = self.start
        return time_calls(iterations, self.step)

    def compute_loss(self, iterations: int) -> float:
        self.time_iterations(iterations)
        return compute_sparse_divergence(self.x, self.w, self.h, self.beta)

    def load_operand(self, block: Shared) -> float:
        """Load the vectors to multiply, and return the squared norm of the result."""
        self.block = torch.from_numpy(read(block)).cuda().squeeze(1)
        return float((self.x @ self.block).abs().double().square().sum())

    def time_products(self, iterations: int) -> float:
        return time_calls(iterations, lambda: self.x @ self.block)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Sparse")
    torch.set_float32_matmul_precision("high")
    serve(Peer())
