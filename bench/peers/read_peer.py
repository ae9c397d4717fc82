"""Writes files as users' tools do, and times those tools at reading them."""

import gzip
import os
import shutil
import time
from collections.abc import Callable
from typing import Any

import h5py
import numpy as np
import pandas as pd
import pyarrow
import scipy
import scipy.io
import scipy.io.wavfile
import scipy.signal
import scipy.sparse
from numpy.typing import NDArray
from protocol import serve


def generate_dense(rows: int, cols: int, density: float) -> NDArray[np.float32]:
    random = np.random.default_rng(1)
    x = random.random((rows, cols), dtype=np.float32)
    return x if density == 1 else np.ceil(9 * x) * (random.random(x.shape, np.float32) < density)


def generate_sparse(rows: int, cols: int, density: float) -> scipy.sparse.csr_array:
    """Return counts at positions whose gaps have a geometric distribution."""
    random = np.random.default_rng(1)
    positions = np.cumsum(random.geometric(density, int(rows * cols * density)))
    positions = positions[positions < rows * cols]
    values = random.geometric(0.6, len(positions)).astype(np.float32)
    where = (positions // cols).astype(np.int32), (positions % cols).astype(np.int32)
    return scipy.sparse.csr_array((values, where), shape=(rows, cols))


def write_csv(path: str, rows: int, cols: int, density: float) -> None:
    """Repeat a block of rows, since formatting is slow."""
    block_rows = min(rows, max(1, 1_000_000 // cols))
    np.savetxt(
        path, generate_dense(block_rows, cols, density), "%.6f" if density == 1 else "%d", ","
    )
    with open(path, "rb+") as file:
        text = file.read()
        for _ in range(rows // block_rows - 1):
            file.write(text)


def write_mtx(path: str, x: scipy.sparse.csr_array, shuffled: bool) -> None:
    entries = x.tocoo()
    if shuffled:
        order = np.random.default_rng(1).permutation(entries.nnz)
        where = entries.row[order], entries.col[order]
        entries = scipy.sparse.coo_array((entries.data[order] / 7, where), shape=x.shape)
    with open(path, "wb") as file:
        scipy.io.mmwrite(file, entries)


def write_h5ad(path: str, x: scipy.sparse.csr_array) -> None:
    with h5py.File(path, "w") as file:
        group = file.create_group("X")
        group.attrs.update({"encoding-type": "csr_matrix", "shape": x.shape})
        for name in ("data", "indices", "indptr"):
            group.create_dataset(name, data=getattr(x, name), compression="gzip")
        for name, count in zip(("obs", "var"), x.shape, strict=True):
            file[f"{name}/_index"] = [f"{name}{i}" for i in range(count)]


def write_h5(path: str, x: NDArray[np.float32]) -> None:
    with h5py.File(path, "w") as file:
        file["x"] = x


def write_wav(path: str, seconds: int) -> None:
    samples = np.random.default_rng(1).integers(-9000, 9000, 44100 * seconds, np.int16)
    scipy.io.wavfile.write(path, 44100, samples)


def make_frame(x: NDArray[np.float32]) -> pd.DataFrame:
    return pd.DataFrame(x, columns=[f"c{j}" for j in range(x.shape[1])])


def read_h5ad(path: str) -> scipy.sparse.csr_array:
    with h5py.File(path) as file:
        for name in ("obs", "var"):
            file[f"{name}/_index"].asstr()[()]
        arrays = tuple(file["X"][name][()] for name in ("data", "indices", "indptr"))
        return scipy.sparse.csr_array(arrays, shape=tuple(file["X"].attrs["shape"]))


def read_h5(path: str) -> object:
    with h5py.File(path) as file:
        return file["x"][()]


def read_wav(path: str) -> object:
    window = scipy.signal.windows.cosine(1024)
    samples = scipy.io.wavfile.read(path)[1] / np.float32(32768)
    return np.abs(scipy.signal.stft(samples, window=window, nperseg=1024)[2]) * window.sum()


def copy_file(path: str) -> None:
    shutil.copyfile(path, path + ".copy")


WRITERS: dict[str, Callable[[str, int, int, float], object]] = {
    "csv": write_csv,
    "npy": lambda p, *shape: np.save(p, generate_dense(*shape)),
    "f.npy": lambda p, *shape: np.save(p, np.asfortranarray(generate_dense(*shape))),
    "mtx": lambda p, *shape: write_mtx(p, generate_sparse(*shape), False),
    "shuffled.mtx": lambda p, *shape: write_mtx(p, generate_sparse(*shape), True),
    "npz": lambda p, *shape: scipy.sparse.save_npz(p, generate_sparse(*shape)),
    "h5ad": lambda p, *shape: write_h5ad(p, generate_sparse(*shape)),
    "h5": lambda p, *shape: write_h5(p, generate_dense(*shape)),
    "mat": lambda p, *shape: scipy.io.savemat(
        p, {"X": generate_dense(*shape)}, do_compression=True
    ),
    "parquet": lambda p, *shape: make_frame(generate_dense(*shape)).to_parquet(p),
    "xlsx": lambda p, *shape: make_frame(generate_dense(*shape)).to_excel(p, index=False),
    "wav": lambda p, seconds, *_: write_wav(p, seconds),
}

READERS: dict[str, Callable[[str], Any]] = {
    "pandas.read_csv": lambda p: pd.read_csv(p, header=None, dtype=np.float32).to_numpy(),
    "numpy.loadtxt": lambda p: np.loadtxt(p, np.float32, delimiter=","),
    "numpy.load": np.load,
    "copying the file": copy_file,
    "scipy.io.mmread": lambda p: scipy.io.mmread(p, spmatrix=False),
    "scipy.io.mmread, tocsr": lambda p: scipy.io.mmread(p, spmatrix=False).tocsr(),
    "scipy.sparse.load_npz": scipy.sparse.load_npz,
    "scipy.io.loadmat": lambda p: scipy.io.loadmat(p)["X"],
    "h5py, sparse": read_h5ad,
    "h5py": read_h5,
    "pandas.read_parquet": lambda p: pd.read_parquet(p).to_numpy(),
    "pandas.read_excel": lambda p: pd.read_excel(p).to_numpy(),
    "scipy.signal.stft": read_wav,
}


class Peer:
    def get_version(self) -> str:
        modules = (np, scipy, pd, h5py, pyarrow)
        return ", ".join(f"{module.__name__} {module.__version__}" for module in modules)

    def write_file(self, kind: str, path: str, rows: int, cols: int, density: float) -> None:
        plain = path.removesuffix(".gz")
        WRITERS[kind.removesuffix(".gz")](plain, rows, cols, density)
        if plain != path:
            with open(plain, "rb") as source, gzip.open(path, "wb", 4) as packed:
                shutil.copyfileobj(source, packed)
            os.remove(plain)

    def time_read(self, reader: str, path: str) -> dict[str, float]:
        """Return the seconds, and the sum of the matrix if the reader gives one."""
        start_time = time.perf_counter()
        x = READERS[reader](path)
        seconds = time.perf_counter() - start_time
        if x is None:
            os.remove(path + ".copy")
            return {"seconds": seconds}
        values = x.data if scipy.sparse.issparse(x) else x
        return {"seconds": seconds, "sum": float(values.sum(dtype=np.float64))}


if __name__ == "__main__":
    serve(Peer())
