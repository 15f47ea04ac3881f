"""Writes a synthetic table of word counts as LIBSVM: about 30 of 100,000 Zipf-distributed words a row."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.datasets import dump_svmlight_file

WORDS, MEAN_LENGTH = 100_000, 34


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, required=True)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    rng = np.random.default_rng(1)
    offsets = np.concatenate([[0], np.cumsum(1 + rng.poisson(MEAN_LENGTH - 1, args.rows))])
    cumulative = np.cumsum(1 / np.arange(1, WORDS + 1))
    ranks = np.searchsorted(cumulative, rng.random(offsets[-1]) * cumulative[-1])
    x = csr_matrix((np.ones(len(ranks)), rng.permutation(WORDS)[ranks], offsets), shape=(args.rows, WORDS))
    x.sum_duplicates()
    score = x @ (rng.normal(size=WORDS) * (rng.random(WORDS) < 0.3))
    label = 2 * (score - score.mean()) / score.std() + rng.logistic(size=args.rows) > 1
    dump_svmlight_file(x, label.astype(np.int8), str(args.out), zero_based=False)


if __name__ == "__main__":
    main()
