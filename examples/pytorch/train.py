"""Trains a small network with DistributedDataParallel, and resumes from its last saved epoch."""

import json
import os
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import torch
import torch.distributed as dist
from torch import nn

FEATURES = ["dep_delay", "distance", "sched_dep_time", "temp", "wind_speed", "pressure", "carrier", "origin", "dest"]
BATCH_ROWS = 256


def load() -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The standardised features, the labels, and which rows are for training."""
    table = pq.read_table(os.environ["MILLRACE_INPUT"])
    features = torch.tensor([table[name].cast(pa.float64()).to_pylist() for name in FEATURES]).T
    labels = torch.tensor(table["late"].to_pylist()).float()
    is_train = torch.tensor([part == "train" for part in table["split"].to_pylist()])
    return (features - features[is_train].mean(0)) / features[is_train].std(0), labels, is_train


def train_epoch(
    model: nn.Module, optimizer: torch.optim.Optimizer, x: torch.Tensor, y: torch.Tensor, epoch: int
) -> float:
    """All ranks draw the same batches and take a slice of each, so a smaller gang can take over at any epoch."""
    rank, size = dist.get_rank(), dist.get_world_size()
    order = torch.randperm(len(x), generator=torch.Generator().manual_seed(epoch))
    total, seen = 0.0, 0
    for batch in order.split(BATCH_ROWS):
        rows = batch[rank::size]
        loss = nn.functional.binary_cross_entropy_with_logits(model(x[rows])[:, 0], y[rows], reduction="sum")
        optimizer.zero_grad()
        # The ranks' gradients are averaged, so this makes them the mean over the whole batch.
        (loss * size / len(batch)).backward()
        optimizer.step()
        total, seen = total + loss.item(), seen + len(rows)
    return total / seen


def main() -> None:
    dist.init_process_group("gloo")
    x, y, is_train = load()
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(len(FEATURES), 32), nn.ReLU(), nn.Linear(32, 1))
    optimizer = torch.optim.Adam(network.parameters(), lr=0.003)

    # Every rank gets back what rank 0 saved.
    checkpoint = Path(os.environ["MILLRACE_CHECKPOINT"]) / "state.pt"
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint)
        network.load_state_dict(state["network"])
        optimizer.load_state_dict(state["optimizer"])
        done = state["epoch"]
        print(f"resuming after epoch {done}")

    model = nn.parallel.DistributedDataParallel(network)
    for epoch in range(done + 1, int(sys.argv[1]) + 1):
        print(f"epoch {epoch}: loss {train_epoch(model, optimizer, x[is_train], y[is_train], epoch):.4f}")
        if dist.get_rank() == 0:
            partial = checkpoint.with_suffix(".partial")
            torch.save({"network": network.state_dict(), "optimizer": optimizer.state_dict(), "epoch": epoch}, partial)
            partial.replace(checkpoint)

    if dist.get_rank() == 0:
        with torch.no_grad():
            scores, labels = network(x[~is_train])[:, 0], y[~is_train]
        metrics = {
            "logloss": nn.functional.binary_cross_entropy_with_logits(scores, labels).item(),
            "accuracy": ((scores > 0) == labels.bool()).float().mean().item(),
        }
        (Path(os.environ["MILLRACE_OUTPUT"]) / "metrics.json").write_text(json.dumps(metrics))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
