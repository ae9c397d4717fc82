"""Restarts as a leading dimension of PyTorch's factors, on torch.bmm, with TF32."""

import time
from collections.abc import Callable

import torch
from protocol import Shared, read, serve
from torch import Tensor, bmm
from torch_peer import Factors, compute_total_divergence

Step = Callable[[Tensor, Tensor | None, Tensor, Tensor], Factors]


def make_step(beta: float) -> Step:
    """Return one multiplicative iteration of all restarts. X is 0 where mask is 0."""

    def frobenius(x: Tensor, mask: Tensor | None, w: Tensor, h: Tensor) -> Factors:
        w = w * (x @ h.mT) / bmm(w, bmm(h, h.mT))
        return w, h * (w.mT @ x) / bmm(bmm(w.mT, w), h)

    def kl(x: Tensor, mask: Tensor | None, w: Tensor, h: Tensor) -> Factors:
        w = w * bmm(x / bmm(w, h), h.mT) / (h.sum(2)[:, None] if mask is None else mask @ h.mT)
        denominator = w.sum(1)[:, :, None] if mask is None else w.mT @ mask
        return w, h * bmm(w.mT, x / bmm(w, h)) / denominator

    return {2.0: frobenius, 1.0: kl}[beta]


class Peer:
    def get_version(self) -> str:
        return str(torch.__version__)

    def load_matrix(self, x: Shared, beta: float) -> None:
        self.host, self.beta = torch.from_numpy(read(x)), beta
        self.eager = make_step(beta)
        self.compiled = torch.compile(self.eager, dynamic=False)

    def upload(self) -> tuple[Tensor, Tensor | None]:
        x = self.host.cuda()
        missing = x.isnan()
        return (x.nan_to_num(), (~missing).to(x.dtype)) if missing.any() else (x, None)

    def compute_loss(self, w: Shared, h: Shared, iterations: int) -> float:
        x, mask = self.upload()
        ws, hs = (torch.from_numpy(read(factor)).cuda().repeat(2, 1, 1) for factor in (w, h))
        for _ in range(iterations):
            ws, hs = self.eager(x, mask, ws, hs)
        if mask is not None:
            x = torch.where(mask > 0, x.double(), ws[1].double() @ hs[1].double())
        return compute_total_divergence(x, ws[1], hs[1], self.beta)

    def time_iterations(
        self, ranks: list[int], restarts: int, iterations: int, compiled: bool
    ) -> float:
        """Time the batch, from X in host memory to every restart's factors in host memory."""
        step = self.compiled if compiled else self.eager
        torch.cuda.synchronize()
        start_time = time.perf_counter()
        x, mask = self.upload()
        for k in ranks:
            scale = 2 * (x.mean() / k).sqrt()
            w = scale * torch.rand(restarts, x.shape[0], k, device="cuda", dtype=x.dtype)
            h = scale * torch.rand(restarts, k, x.shape[1], device="cuda", dtype=x.dtype)
            for _ in range(iterations):
                w, h = step(x, mask, w, h)
            w, h = w.cpu(), h.cpu()
        return time.perf_counter() - start_time


if __name__ == "__main__":
    torch.set_float32_matmul_precision("high")
    serve(Peer())
