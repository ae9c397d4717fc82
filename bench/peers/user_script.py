"""What a user would write in place of each command. It takes betanmf's arguments.

Each job imports only what it needs, because its start-up is timed.
"""

import argparse
import json
import os
import pickle
import sys
import time
import warnings
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from scipy.sparse import csr_matrix
    from sklearn.decomposition import NMF


def read_matrix(path: str) -> "NDArray[np.float32] | csr_matrix":
    if path.endswith(".npy"):
        return np.load(path)
    if path.endswith(".csv"):
        import pandas as pd

        return pd.read_csv(path, index_col=0).to_numpy(np.float32)
    from scipy.io import mmread

    return mmread(path).tocsr()


def write_matrix(directory: str, name: str, x: "ArrayLike") -> None:
    os.makedirs(directory, exist_ok=True)
    np.savetxt(os.path.join(directory, name), x, "%.7g", ",")


def make_model(a: argparse.Namespace, k: int, beta: float, seed: int | None = None) -> "NMF":
    if a.torch:
        import torch_model

        return torch_model.NMF(k, beta)
    from sklearn.decomposition import NMF

    init = None if seed is None else "random"
    return NMF(k, init=init, solver="cd" if beta == 2 else "mu", beta_loss=beta, random_state=seed)


class Clock:
    """Accumulates the time inside the library, which excludes its import."""

    seconds = 0.0

    def __enter__(self) -> None:
        self.start_time = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        self.seconds += time.perf_counter() - self.start_time


def fit(a: argparse.Namespace, clock: Clock) -> float | None:
    x, nmf = read_matrix(a.files[0]).astype(np.float32, copy=False), make_model(a, int(a.k), a.beta)
    with clock:
        w = nmf.fit_transform(x)
    write_matrix(a.o, "W.csv", w)
    write_matrix(a.o, "H.csv", nmf.components_)
    with open(os.path.join(a.o, "model"), "wb") as file:
        pickle.dump(nmf, file)
    return float(nmf.reconstruction_err_**2 / 2)


def transform(a: argparse.Namespace, clock: Clock) -> float | None:
    with open(os.path.join(a.files[0], "model"), "rb") as file:
        nmf, x = pickle.load(file), read_matrix(a.files[1]).astype(np.float32, copy=False)
    with clock:
        w = nmf.transform(x)
    write_matrix(a.o, "W.csv", w)
    return None


def compare(a: argparse.Namespace, clock: Clock) -> float | None:
    x = read_matrix(a.files[0])
    for beta in 0, 0.5, 1, 2:
        nmf = make_model(a, int(a.k), beta)
        with clock:
            w = nmf.fit_transform(x)
    write_matrix(a.o, "W.csv", w)
    return None


def rank(a: argparse.Namespace, clock: Clock) -> float | None:
    from scipy.cluster.hierarchy import average, cophenet
    from scipy.spatial.distance import pdist

    x, (first, last), scores = read_matrix(a.files[0]), a.k.split(".."), []
    for k in range(int(first), int(last) + 1):
        models = [make_model(a, k, a.beta, seed) for seed in range(20)]
        with clock:
            if a.torch:
                labels = models[0].compute_labels(x, len(models))
            else:
                labels = [nmf.fit_transform(x).argmax(axis=1) for nmf in models]
            distances = pdist(np.transpose(labels), "hamming")
            scores.append(cophenet(average(distances), distances)[0])
    write_matrix(a.o, "ranks.csv", scores)
    return None


def match(a: argparse.Namespace, _: Clock) -> float | None:
    from scipy.optimize import linear_sum_assignment

    found, known = (np.loadtxt(f, delimiter=",") for f in (a.files[0] + "/H.csv", a.files[1]))
    cosines = found @ known.T / np.outer(*(np.linalg.norm(h, axis=1) for h in (found, known)))
    print(cosines[linear_sum_assignment(cosines, maximize=True)], file=sys.stderr)
    return None


def samples(a: argparse.Namespace, _: Clock) -> float | None:
    w, h = (np.loadtxt(f"{a.files[0]}/{name}.csv", delimiter=",") for name in "WH")
    parts = w * h.sum(axis=1) / (w @ h.sum(axis=1))[:, None]
    np.savetxt(sys.stdout, np.column_stack([parts.argmax(axis=1), parts]), "%.6f", ",")
    return None


def solve(a: argparse.Namespace, clock: Clock) -> float | None:
    from scipy.sparse.linalg import spsolve

    matrix = read_matrix(a.files[0])
    with clock:
        x = spsolve(matrix, np.ones(matrix.shape[0]))
    np.savetxt(a.o, x)
    return None


def info(a: argparse.Namespace, _: Clock) -> float | None:
    x = read_matrix(a.files[0])
    print(x.shape, x.min(), x.max(), x.mean(), np.count_nonzero(x), file=sys.stderr)
    return None


def convert(a: argparse.Namespace, _: Clock) -> float | None:
    np.save(a.o, read_matrix(a.files[0]))
    return None


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("command")
    parser.add_argument("files", nargs="+")
    parser.add_argument("-k")
    parser.add_argument("-o")
    parser.add_argument("--beta", type=float, default=2)
    parser.add_argument("--device", help="ignored")
    parser.add_argument("--torch", action="store_true")
    arguments, timer = parser.parse_args(), Clock()
    with warnings.catch_warnings(action="ignore"):
        divergence = globals()[arguments.command](arguments, timer)
    print(json.dumps({"total_seconds": timer.seconds, "divergence": divergence}))
