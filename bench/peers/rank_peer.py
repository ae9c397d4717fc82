"""A sweep over ranks as a user of scikit-learn writes it: restarts in a loop, then consensus."""

import time
import warnings

import numpy as np
from protocol import serve
from scipy.cluster.hierarchy import average, cophenet
from scipy.spatial.distance import pdist
from sklearn.decomposition import NMF
from sklearn_peer import Peer, compute_divergence, wait_for_idle_blas


class RankPeer(Peer):
    def run_sweep(
        self, ranks: list[int], restarts: int, beta: float
    ) -> dict[str, float | list[float]]:
        """The samples are in columns. The losses are recomputed in float64, outside the timing."""
        solver = "cd" if beta == 2 else "mu"
        factors, iterations, cophenetic = [], [], []
        start_time = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            for k in ranks:
                labels = []
                for seed in range(restarts):
                    model = NMF(
                        k,
                        init="random",
                        solver=solver,
                        beta_loss=beta,
                        max_iter=2000,
                        random_state=seed,
                    )
                    factors.append((model.fit_transform(self.x), model.components_))
                    iterations.append(model.n_iter_)
                    labels.append(model.components_.argmax(axis=0))
                distances = pdist(np.transpose(labels), "hamming")
                cophenetic.append(float(cophenet(average(distances), distances)[0]))
        seconds = time.perf_counter() - start_time
        x = self.x.astype(np.float64)
        losses = [compute_divergence(x, w.astype(np.float64) @ h, beta) for w, h in factors]
        wait_for_idle_blas()
        return {
            "seconds": seconds,
            "loss": float(np.median(np.reshape(losses, (len(ranks), restarts)), axis=1).mean()),
            "iterations": float(np.mean(iterations)),
            "cophenetic": cophenetic,
        }


if __name__ == "__main__":
    serve(RankPeer())
