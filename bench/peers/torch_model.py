"""The part of scikit-learn's NMF that user_script.py needs, as 200 iterations in PyTorch."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from cusparse_peer import compute_sparse_divergence, update_factor, upload_arrays_with_transpose
from torch import Tensor
from torch_peer import compute_total_divergence, make_half_steps, make_step, sweep_hals

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from scipy.sparse import csr_matrix

    Array = NDArray[np.float32]

ITERATIONS = 200
torch.set_float32_matmul_precision("high")
torch.ones(8, 8, device="cuda").mm(torch.ones(8, 8, device="cuda"))  # initializes CUDA


def upload(x: "Array | csr_matrix") -> list[Tensor]:
    """Return X, and its transpose too if it is sparse."""
    if isinstance(x, np.ndarray):
        return [torch.from_numpy(x).cuda()]
    return upload_arrays_with_transpose([x.indptr, x.indices, x.data], x.shape, by_column=False)


class NMF:
    def __init__(self, k: int, beta: float) -> None:
        self.k, self.beta = k, beta

    def initialize_factor(self, x: Tensor, *shape: int) -> Tensor:
        total = x.values().sum() if x.is_sparse_csr else x.sum()
        return 2 * (total / x.shape[0] / x.shape[1] / self.k).sqrt() * torch.rand(shape).cuda()

    def fit_transform(self, host: "Array | csr_matrix") -> "Array":
        x, *transposed = upload(host)
        w, h = (self.initialize_factor(x, size, self.k) for size in x.shape)
        if transposed:
            for _ in range(ITERATIONS):
                w = update_factor(x, w, h, self.beta)
                h = update_factor(transposed[0], h, w, self.beta)
            loss, h = compute_sparse_divergence(x, w, h, self.beta), h.T
        else:
            w, step = (
                (w.T.contiguous().T, sweep_hals) if self.beta == 2 else (w, make_step(self.beta))
            )
            h = h.T.contiguous()
            for _ in range(ITERATIONS):
                w, h = step(x, w, h)
            loss = compute_total_divergence(x, w, h, self.beta)
        self.components_, self.reconstruction_err_ = h.cpu().numpy(), (2 * loss) ** 0.5
        return np.asarray(w.cpu())

    def transform(self, host: "Array | csr_matrix") -> "Array":
        x, h = upload(host)[0], torch.from_numpy(self.components_).cuda()
        w = self.initialize_factor(x, x.shape[0], self.k)
        if self.beta == 2:
            target, gram = x @ h.T, h @ h.T
            for _ in range(ITERATIONS):
                w = w * target / (w @ gram).clamp_(min=1e-30)
        else:
            dense, v = make_half_steps(self.beta)[0], h.T.contiguous()
            for _ in range(ITERATIONS):
                w = update_factor(x, w, v, self.beta) if x.is_sparse_csr else dense(x, w, h)
        return np.asarray(w.cpu())

    def compute_labels(self, host: "Array", restarts: int) -> "NDArray[np.int64]":
        """Return each row's largest component in each restart. The restarts run on torch.bmm."""
        from batch_peer import make_step as batched

        (x,), step = upload(host), batched(self.beta)
        m, n = x.shape
        w, h = (
            self.initialize_factor(x, restarts, m, self.k),
            self.initialize_factor(x, restarts, self.k, n),
        )
        for _ in range(ITERATIONS):
            w, h = step(x, None, w, h)
        return np.asarray(w.argmax(2).cpu())
