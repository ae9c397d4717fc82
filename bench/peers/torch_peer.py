"""Minimal multiplicative updates and HALS in PyTorch, with TF32."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import islice

import torch
from protocol import Shared, read, serve
from torch import Tensor

Factors = tuple[Tensor, Tensor]
Step = Callable[[Tensor, Tensor, Tensor], Factors]
HalfStep = Callable[[Tensor, Tensor, Tensor], Tensor]


def make_half_steps(beta: float) -> tuple[HalfStep, HalfStep]:
    """Return the updates of W and H, in the cheapest form for beta and with no clamping."""
    gamma = 1 / (2 - beta) if beta < 1 else 1 / max(1, beta - 1)
    if beta == 2:
        return (
            lambda x, w, h: w * (x @ h.T) / (w @ (h @ h.T)),
            lambda x, w, h: h * (w.T @ x) / ((w.T @ w) @ h),
        )
    if beta == 1:
        return (
            lambda x, w, h: w * ((x / (w @ h)) @ h.T) / h.sum(1),
            lambda x, w, h: h * (w.T @ (x / (w @ h))) / w.sum(0)[:, None],
        )

    def ratio(x: Tensor, s: Tensor, product: Callable[[Tensor], Tensor]) -> Tensor:
        q = s ** (beta - 1)
        return (product(x * q / s) / product(q)) ** gamma

    return (
        lambda x, w, h: w * ratio(x, w @ h, lambda terms: terms @ h.T),
        lambda x, w, h: h * ratio(x, w @ h, lambda terms: w.T @ terms),
    )


def make_step(beta: float) -> Step:
    update_w, update_h = make_half_steps(beta)

    def step(x: Tensor, w: Tensor, h: Tensor) -> Factors:
        w = update_w(x, w, h)
        return w, update_h(x, w, h)

    return step


def sweep_hals(x: Tensor, w: Tensor, h: Tensor) -> Factors:
    """Sweep each factor once, in place, with two kernels per component."""
    for u, v, data in ((w.T, h, x.T), (h, w.T, x)):
        gram = v @ v.T
        curvature = gram.diagonal().clamp(min=1e-20)[:, None]
        target, coupling = (v @ data) / curvature, (gram / curvature).fill_diagonal_(0)
        for c in range(len(u)):
            torch.clamp(target[c].addmv_(u.T, coupling[c], alpha=-1), min=0, out=u[c])
    return w, h


def compute_divergence(x: Tensor, s: Tensor, beta: float) -> Tensor:
    if beta == 1:
        return torch.xlogy(x, x / s) - x + s
    if beta == 0:
        return x / s - (x / s).log() - 1
    numerator: Tensor = x**beta + (beta - 1) * s**beta - beta * x * s ** (beta - 1)
    return numerator / (beta * (beta - 1))


def compute_total_divergence(x: Tensor, w: Tensor, h: Tensor, beta: float) -> float:
    rows = max(1, (1 << 26) // h.shape[1])
    return sum(
        float(compute_divergence(block.double(), part.double() @ h.double(), beta).sum())
        for block, part in zip(x.split(rows), w.split(rows), strict=True)
    )


class Peer:
    def get_version(self) -> str:
        return str(torch.__version__)

    def load_problem(self, beta: float, w: Shared, h: Shared, x: Shared | None = None) -> None:
        torch.compiler.reset()
        torch.cuda.empty_cache()
        if x is not None:
            self.x = torch.from_numpy(read(x)).cuda()
        self.start = torch.from_numpy(read(w)).cuda(), torch.from_numpy(read(h)).cuda()
        self.beta = beta
        self.eager = make_step(beta)
        self.compiled = torch.compile(self.eager, dynamic=False)

    def iterate(self, step: Step, iterations: int) -> Factors:
        factors = self.start
        for _ in range(iterations):
            factors = step(self.x, *factors)
        return factors

    def time_iterations(self, iterations: int, compiled: bool) -> float:
        torch.cuda.synchronize()
        start_time = time.perf_counter()
        self.iterate(self.compiled if compiled else self.eager, iterations)
        torch.cuda.synchronize()
        return time.perf_counter() - start_time

    def compute_loss(self, iterations: int) -> float:
        return compute_total_divergence(self.x, *self.iterate(self.eager, iterations), self.beta)

    def load_matrix(self, x: Shared) -> None:
        self.host = torch.from_numpy(read(x))

    def iterate_fit(self, k: int, beta: float) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Upload X, initialize factors with its mean, and yield X, W and H after each iteration."""
        torch.manual_seed(0)
        x = self.host.cuda()
        scale = 2 * (x.mean() / k).sqrt()
        w, h = (scale * torch.rand(k, size, device="cuda") for size in x.shape)
        w, step = (w.T, sweep_hals) if beta == 2 else (w.T.contiguous(), make_step(beta))
        while True:
            w, h = step(x, w, h)
            yield x, w, h

    def run_default_fit(self, k: int, beta: float) -> dict[str, float]:
        iterates = [(x, w.clone(), h.clone()) for x, w, h in islice(self.iterate_fit(k, beta), 200)]

        def get_loss(index: int) -> float:
            return compute_total_divergence(*iterates[index], beta)

        goal = get_loss(-1) * (1 + 1e-4)
        first = bisect_left(range(len(iterates)), True, key=lambda index: get_loss(index) <= goal)
        return {"iterations": first + 1, "loss": get_loss(first)}

    def time_default_fit(self, k: int, beta: float, iterations: int) -> float:
        torch.cuda.synchronize()
        start_time = time.perf_counter()
        _, w, h = next(islice(self.iterate_fit(k, beta), iterations - 1, None))
        w, h = w.cpu(), h.cpu()
        return time.perf_counter() - start_time


if __name__ == "__main__":
    torch.set_float32_matmul_precision("high")
    serve(Peer())
