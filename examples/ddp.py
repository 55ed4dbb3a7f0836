"""Trains PyG's GraphSAGE data-parallel. Try: torchrun --standalone --nproc-per-node 2 examples/ddp.py

Every rank maps the same folder, so a machine holds one copy of the data.
"""

import argparse
import gc
import os

import torch
import torch.distributed as dist
from torch_geometric.nn import GraphSAGE

import gengine
from gengine.pyg import NeighborLoader


def outputs_and_labels(model, batch):
    return model(batch.x.float(), batch.edge_index)[: batch.batch_size], batch.y[: batch.batch_size].long()


@torch.no_grad()
def accuracy(model, loader, device):
    counts = torch.zeros(2, device=device)
    for batch in loader:
        outputs, labels = outputs_and_labels(model, batch)
        counts += torch.stack([(outputs.argmax(1) == labels).sum(), (labels >= 0).sum()])
    dist.all_reduce(counts)
    return (counts[0] / counts[1]).item()


def run(arguments, device):
    data = gengine.Dataset(arguments.dataset)
    # With rank and world, every rank takes the same number of steps, and each seed goes to one of them.
    shared = {"rank": dist.get_rank(), "world": dist.get_world_size(), "device": device, "config": arguments.config}
    train = NeighborLoader(data, [10, 10], data.split["train"], batch_size=64, shuffle=True, **shared)
    valid = NeighborLoader(data, [10, 10], data.split["valid"], batch_size=1024, **shared)

    model = GraphSAGE(data.node["x"].shape[1], 64, num_layers=2, out_channels=data.classes, dropout=0.5).to(device)
    parallel = torch.nn.parallel.DistributedDataParallel(model)
    adam = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    for epoch in range(arguments.epochs):
        parallel.train()
        for batch in train:
            adam.zero_grad()
            torch.nn.functional.cross_entropy(*outputs_and_labels(parallel, batch), ignore_index=-1).backward()
            adam.step()
        result = accuracy(model.eval(), valid, device)
        if dist.get_rank() == 0:
            print(f"epoch {epoch}  {len(train)} steps  valid accuracy {result:.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", default="demo", help="a data set's folder, or demo")
    parser.add_argument("--config", help="a YAML file, for a cache and its policy")
    parser.add_argument("--epochs", type=int, default=3)
    arguments = parser.parse_args()

    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if torch.cuda.is_available() else "cpu")
    if device.type == "cuda":
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    # With gloo, PyTorch can deadlock if the parallel model outlives its process group.
    run(arguments, device)
    gc.collect()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
