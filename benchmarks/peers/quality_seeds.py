"""Trains LightGBM on a real table with several seeds, and prints their losses as one JSON line."""

from __future__ import annotations

import json

import lightgbm
import numpy as np

from . import real_tables


def main() -> None:
    parser = real_tables.parser(__doc__)
    parser.add_argument("--settings", type=json.loads, required=True)
    parser.add_argument("--seeds", type=int, required=True)
    parser.add_argument("--group", help="the column within whose values rows are ranked")
    args = parser.parse_args()
    task = real_tables.load(args.table, args.objective, args.group)
    train, test = (real_tables.dates_as_numbers(frame, with_parts=False) for frame in (task.train, task.test))
    labels = task.train_labels
    sizes = None
    if args.group:
        groups = train.pop(args.group).cat.codes.to_numpy()
        test.pop(args.group)
        order = np.argsort(groups, kind="stable")
        train, labels, sizes = train.iloc[order], labels[order], np.unique(groups, return_counts=True)[1]

    settings = {**args.settings, "objective": args.objective, "num_threads": args.threads, "verbosity": -1}
    if args.objective == "multiclass":
        settings["num_class"] = int(labels.max()) + 1
    losses = []
    for seed in range(args.seeds):
        model = lightgbm.train({**settings, "seed": seed}, lightgbm.Dataset(train, labels, group=sizes))
        losses.append(task.loss(model.predict(test, num_threads=args.threads)))
    print(json.dumps({"losses": losses}))


if __name__ == "__main__":
    main()
