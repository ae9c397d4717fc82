"""LAPACK's banded solver through SciPy, and cuSPARSE's batched tridiagonal one."""

import ctypes
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray
from protocol import Shared, read, serve
from scipy.linalg import lapack, solve_banded


def check_status(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"the library returned {status}")


class Gtsv:
    """A batch for gtsv2StridedBatch, in the cuSPARSE that PyTorch loads."""

    def __init__(self, arrays: list[NDArray[Any]]) -> None:
        import torch

        self.synchronize = torch.cuda.synchronize
        self.arrays = [torch.from_numpy(a).cuda() for a in arrays]
        self.rhs = self.arrays[-1].clone()
        with warnings.catch_warnings(action="ignore"):  # "sparse tensors are in beta"
            torch.eye(2, device="cuda").to_sparse_csr() @ torch.ones(2, device="cuda")
        mapped = Path("/proc/self/maps").read_text().split()
        library = ctypes.CDLL(next(word for word in mapped if "/libcusparse.so" in word))
        handle, size = ctypes.c_void_p(), ctypes.c_size_t()
        check_status(library.cusparseCreate(ctypes.byref(handle)))
        systems, n = arrays[0].shape
        name = f"cusparse{'S' if arrays[0].itemsize == 4 else 'D'}gtsv2StridedBatch"
        pointers = [ctypes.c_void_p(a.data_ptr()) for a in self.arrays]
        arguments = [handle, n, *pointers, systems, n]
        check_status(library[name + "_bufferSizeExt"](*arguments, ctypes.byref(size)))
        self.buffer = torch.empty(size.value + 1, dtype=torch.uint8, device="cuda")
        self.arguments = [*arguments, ctypes.c_void_p(self.buffer.data_ptr())]
        self.function = library[name]

    def solve(self) -> None:
        check_status(self.function(*self.arguments))
        self.synchronize()


class Peer:
    def get_version(self) -> str:
        return f"SciPy {scipy.__version__}"

    def load_band(self, band: Shared, b: Shared) -> None:
        """Convert a row-major band to LAPACK's band storage."""
        rows, self.b = read(band), read(b)
        n, self.k = len(rows), rows.shape[1] // 2
        flat = np.pad(rows, ((self.k, self.k), (0, 0))).ravel()[2 * self.k :]
        strides = (flat.itemsize * 2 * self.k, flat.itemsize * (2 * self.k + 1))
        shape = (2 * self.k + 1, n)
        self.band = np.lib.stride_tricks.as_strided(flat, shape, strides).copy(order="F")

    def time_solve_banded(self, x: str) -> float:
        """Time solve_banded, and write the solution to the file x."""
        start_time = time.perf_counter()
        solution = solve_banded((self.k, self.k), self.band, self.b, check_finite=False)
        seconds = time.perf_counter() - start_time
        solution.tofile(x)
        return seconds

    def time_gbsv(self) -> float:
        """Time the routine alone, in place, without the copies that solve_banded makes."""
        workspace, b = np.zeros((3 * self.k + 1, len(self.b)), order="F"), self.b.copy()
        workspace[: self.k], workspace[self.k :] = 0, self.band
        start_time = time.perf_counter()
        check_status(
            lapack.dgbsv(self.k, self.k, workspace, b, overwrite_ab=True, overwrite_b=True)[-1]
        )
        return time.perf_counter() - start_time

    def load_batch(self, arrays: list[Shared]) -> float:
        """Load lower, diagonal, upper and b, and return the solution's squared norm."""
        self.batch = Gtsv([read(a) for a in arrays])
        self.batch.solve()
        return float(self.batch.arrays[-1].double().square().sum())

    def time_batch(self, iterations: int) -> float:
        self.batch.arrays[-1].copy_(self.batch.rhs)
        self.batch.synchronize()
        start_time = time.perf_counter()
        for _ in range(iterations):
            self.batch.solve()
        return time.perf_counter() - start_time


if __name__ == "__main__":
    serve(Peer())
