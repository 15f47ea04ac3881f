"""Finds scikit-learn's fastest way to a given log loss on a LIBSVM file, and prints one JSON line.

Every fifth row is held out. Each solver's tolerance is tightened tenfold until its held-out log loss is
within SLACK of the goal, and only that last fit is timed. A fit that is already slower than the best is abandoned.
"""

from __future__ import annotations

import argparse
import json
import signal
import time
from pathlib import Path
from typing import Any

import numpy as np
import sklearn
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from threadpoolctl import threadpool_limits

SLACK = 1e-4
# The loosest tolerance that is tried. The solvers mean different things by it.
SOLVERS = {"newton-cg": 1e-3, "lbfgs": 1e-3, "liblinear": 1e-1}


def give_up(*_: object) -> None:
    raise TimeoutError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--logloss", type=float, required=True, help="the held-out log loss at the optimum")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    # NumPy and SciPy each bring a pool of BLAS threads, which spin against each other on vectors this short.
    threadpool_limits({"blas": 1, "openmp": args.threads})

    start = time.perf_counter()
    x, y = load_svmlight_file(args.data)
    read_seconds = time.perf_counter() - start
    x.indices, x.indptr = x.indices.astype(np.int32), x.indptr.astype(np.int32)
    valid = np.arange(len(y)) % 5 == 0
    x_train, y_train = x[~valid], y[~valid]

    def fit(solver: str, tolerance: float) -> dict[str, Any]:
        start = time.perf_counter()
        model = LogisticRegression(C=0.1, solver=solver, tol=tolerance, max_iter=10_000).fit(x_train, y_train)
        seconds = time.perf_counter() - start
        predicted = model.predict_proba(x[valid])[:, 1]
        scores = {"logloss": log_loss(y[valid], predicted), "auc": roc_auc_score(y[valid], predicted)}
        return {"solver": solver, "tolerance": f"{tolerance:.0e}", "train_seconds": seconds, **scores}

    signal.signal(signal.SIGALRM, give_up)
    best: dict[str, Any] = {"train_seconds": float("inf")}
    for solver, loosest in SOLVERS.items():
        for power in range(6):
            try:
                signal.setitimer(signal.ITIMER_REAL, min(best["train_seconds"], 1e6))
                found = fit(solver, loosest / 10**power)
                signal.setitimer(signal.ITIMER_REAL, 0)
            except TimeoutError:
                break
            if found["train_seconds"] > best["train_seconds"]:
                break
            if found["logloss"] <= args.logloss + SLACK:
                best = found
                break
    if "solver" not in best:
        raise SystemExit(f"no solver reached a log loss of {args.logloss}")
    shape = {"rows": x.shape[0], "features": x.shape[1]}
    print(json.dumps({"version": sklearn.__version__, "read_seconds": read_seconds, **shape, **best}))


if __name__ == "__main__":
    main()
