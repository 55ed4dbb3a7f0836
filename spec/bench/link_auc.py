"""The link AUC of examples/link.lua, beside that of the same model in PyTorch under each LinkNeighborLoader.

For a seed, all three have the same held-out pairs. Each draws its own negatives for them, by the same rule.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import torch
import torch_geometric.loader
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE

import gengine
import gengine.pyg

EXAMPLE = Path(__file__).parents[2] / "examples/link.lua"
SPLIT = """
local ge = require "gengine"
ge.dataset(arg[1]):split_edges({ valid = 0.05, test = 0.1 }, { seed = tonumber(arg[2]) }):save(arg[3])
"""
# PyG's loader lets a batch sample its own targets, and link.lua by default does not.
IN_LUA = {"link.lua": [], "link.lua, targets kept": ["loader.exclude_targets=false"]}
IN_PYTORCH = {
    "PyG": torch_geometric.loader.LinkNeighborLoader,
    "gengine.pyg": gengine.pyg.LinkNeighborLoader,
    "gengine.pyg, targets excluded": partial(gengine.pyg.LinkNeighborLoader, config={"exclude_targets": True}),
}


def run_lua(*words):
    return subprocess.check_output([sys.executable, "-m", "gengine", "run", *map(str, words)], text=True)


def scores(embeddings, pairs):
    return (embeddings[pairs[0]] * embeddings[pairs[1]]).sum(1)


def non_edges(data, pairs):
    known = torch.cat([data.edge_index, pairs], 1)
    drawn = torch.randint(data.num_nodes, (2, 2 * pairs.shape[1]))
    keys = [ends.min(0).values * data.num_nodes + ends.max(0).values for ends in (drawn, known)]
    return drawn[:, ~torch.isin(*keys) & (drawn[0] != drawn[1])][:, : pairs.shape[1]]


def auc(embeddings, pairs, negatives):
    return ((scores(embeddings, pairs)[:, None] - scores(embeddings, negatives)).sign().mean().item() + 1) / 2


def train(folder, make_loader, seed):
    """As examples/link.yaml over the defaults. Gives the test AUC at the best validation epoch."""
    torch.manual_seed(seed)
    stored = gengine.Dataset(folder)
    indptr, indices, x = map(torch.from_dlpack, (stored.indptr, stored.indices, stored.node["x"]))
    data = Data(x=x.float(), edge_index=torch.stack([indices.long(), torch.repeat_interleave(indptr.diff())]))
    held_out = [torch.from_dlpack(stored.edge_split[name]).long().t() for name in ("valid", "test")]
    held_out = [(pairs, non_edges(data, pairs)) for pairs in held_out]
    loader = make_loader(data, [10, 10], batch_size=1024, shuffle=True, neg_sampling_ratio=1)
    model = GraphSAGE(data.num_features, 64, num_layers=2, dropout=0.5)
    adam, results = torch.optim.Adam(model.parameters(), lr=0.01), []
    for _ in range(10):
        for batch in loader:
            logits = scores(model.train()(batch.x, batch.edge_index), batch.edge_label_index)
            adam.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(logits, batch.edge_label).backward()
            adam.step()
        with torch.no_grad():
            embeddings = model.eval()(data.x, data.edge_index)
        results.append([auc(embeddings, *each) for each in held_out])
    return max(results)[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="the folder of Cora")
    parser.add_argument("--runs", type=int, default=10)
    arguments = parser.parse_args()
    results = {name: [] for name in (*IN_LUA, *IN_PYTORCH)}
    for seed in range(arguments.runs):
        with tempfile.TemporaryDirectory() as work:
            script, folder = Path(work, "split.lua"), Path(work, "data")
            script.write_text(SPLIT)
            run_lua(script, arguments.dataset, seed, folder)
            for name, settings in IN_LUA.items():
                output = run_lua(EXAMPLE, f"dataset={folder}", f"seed={seed}", "device=cpu", *settings)
                results[name].append(float(re.search(r"test AUC (\S+)", output)[1]))
            for name, make_loader in IN_PYTORCH.items():
                results[name].append(train(folder, make_loader, seed))
    print(f"Test AUC over seeds 0 to {arguments.runs - 1}: mean, lowest, highest")
    for name, values in results.items():
        print(f"{name:30}{statistics.mean(values):7.3f}{min(values):7.3f}{max(values):7.3f}")


if __name__ == "__main__":
    main()
