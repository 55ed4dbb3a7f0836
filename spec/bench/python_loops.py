"""Prints the ms a batch of a loop in Python, and its edges a batch. Usage: python_loops.py loader|pyg FOLDER"""

import statistics
import sys
import time

import torch

import gengine

CONFIG = "configs/products-like.yaml"


def plain_loop(folder):
    loader = gengine.Loader(folder, CONFIG, device="cpu", convert=torch.from_dlpack)

    def epoch():
        for batch in loader:
            tensors = [batch.nodes, batch.node["x"], batch.seed["y"]]
            tensors += [part for block in batch.blocks for part in (block.indptr, block.indices)]

    return loader, epoch


def pyg_loop(folder):
    """The same Data as peer.py gives to PyG's own loader."""
    from torch_geometric.data import Data

    from gengine.pyg import NeighborLoader

    stored = gengine.Dataset(folder)
    indptr, indices = torch.from_dlpack(stored.indptr), torch.from_dlpack(stored.indices)
    columns = {name: torch.from_dlpack(stored.node[name]).clone() for name in ("x", "y")}
    data = Data(edge_index=torch.stack([indices.long(), torch.repeat_interleave(indptr.diff())]), **columns)
    seeds = torch.from_dlpack(stored.split["train"]).long()
    loader = NeighborLoader(data, [15, 10, 5], seeds, shuffle=True, config=CONFIG)

    def epoch():
        for batch in loader:
            assert batch.num_nodes > 0

    return loader, epoch


def main():
    loader, epoch = {"loader": plain_loop, "pyg": pyg_loop}[sys.argv[1]](sys.argv[2])
    times = []
    for _ in range(4):
        start = time.perf_counter()
        epoch()
        times.append(1000 * (time.perf_counter() - start) / len(loader))
    print("result", statistics.median(times[1:]), loader.stats()["edges"] / len(loader))


if __name__ == "__main__":
    main()
