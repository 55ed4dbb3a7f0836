"""Times one peer's loader on a gengine data set, and prints: stage, workers, ms a batch, nodes, edges."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import torch

FANOUTS = [15, 10, 5]
BATCH_SIZE = 1024
WARM_UP = 6
TIMED = 24


def dgl_loader(data):
    import dgl

    # DGL's default of int64: with int32 ids, version 2.3 samples far too few edges from this graph.
    graph = dgl.graph(("csc", (data["indptr"], data["indices"].long(), torch.tensor([], dtype=torch.int64))))

    def batches(gather, workers):
        sampler = dgl.dataloading.NeighborSampler(FANOUTS[::-1])
        loader = dgl.dataloading.DataLoader(
            graph, data["seeds"].long(), sampler, batch_size=BATCH_SIZE, shuffle=True, num_workers=workers
        )
        for nodes, seeds, blocks in loader:
            if gather:
                torch.index_select(data["x"], 0, nodes)
                torch.index_select(data["y"], 0, seeds)
            yield len(nodes), sum(block.num_edges() for block in blocks)

    return batches


def graphbolt_loader(data):
    import dgl.graphbolt as gb

    graph = gb.fused_csc_sampling_graph(data["indptr"].int(), data["indices"])
    store = gb.BasicFeatureStore({("node", None, "x"): gb.TorchBasedFeature(data["x"])})
    items = gb.ItemSet((data["seeds"], data["y"][data["seeds"]]), names=("seeds", "labels"))

    def batches(gather, workers):
        pipe = gb.ItemSampler(items, batch_size=BATCH_SIZE, shuffle=True).sample_neighbor(graph, FANOUTS[::-1])
        if gather:
            pipe = pipe.fetch_feature(store, node_feature_keys=["x"])
        for batch in gb.DataLoader(pipe, num_workers=workers):
            yield len(batch.input_nodes), sum(len(part.sampled_csc.indices) for part in batch.sampled_subgraphs)

    return batches


def pyg_loader(data):
    from torch_geometric.data import Data
    from torch_geometric.loader import NeighborLoader

    edge_index = torch.stack([data["indices"].long(), torch.repeat_interleave(data["indptr"].diff())])

    def batches(gather, workers):
        columns = {"x": data["x"], "y": data["y"]} if gather else {}
        graph = Data(edge_index=edge_index, num_nodes=len(data["x"]), **columns)
        loader = NeighborLoader(
            graph,
            FANOUTS,
            input_nodes=data["seeds"].long(),
            batch_size=BATCH_SIZE,
            shuffle=True,
            is_sorted=True,
            num_workers=workers,
        )
        for batch in loader:
            yield batch.num_nodes, batch.num_edges

    return batches


def measure(batches):
    for _ in range(WARM_UP):
        next(batches)
    start = time.perf_counter()
    sizes = [next(batches) for _ in range(TIMED)]
    elapsed = time.perf_counter() - start
    batches.close()
    return (1000 * elapsed / TIMED, *np.mean(sizes, axis=0))


def main():
    loaders = {"DGL": dgl_loader, "GraphBolt": graphbolt_loader, "PyG": pyg_loader}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=loaders)
    parser.add_argument("folder", type=Path)
    parser.add_argument("workers", type=int, nargs="+")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    files = {
        "indptr": "graph/indptr",
        "indices": "graph/indices",
        "x": "node/x",
        "y": "node/y",
        "seeds": "split/train",
    }
    data = {name: torch.from_numpy(np.load(arguments.folder / f"{file}.npy")) for name, file in files.items()}
    batches = loaders[arguments.peer](data)
    for stage in ("sample", "gather"):
        for workers in arguments.workers:
            print("result", stage, workers, *measure(batches(stage == "gather", workers)), flush=True)


if __name__ == "__main__":
    main()
