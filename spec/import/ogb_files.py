"""Writes small data sets in the layouts of OGB into the current folder, and what each holds under expected/.

With --package, the binary layout comes from the writer of the `ogb` package, and expected/ from its reader.
"""

import shutil
import sys
from pathlib import Path

import numpy as np

NODES, EDGES = 50, 400
random = np.random.default_rng(5)
# The last nodes are isolated.
graph = {
    "edge_index": random.integers(NODES - 3, size=(2, EDGES)),
    "node_feat": random.normal(size=(NODES, 4)).astype("f4"),
    "edge_feat": random.normal(size=(EDGES, 2)).astype("f4"),
    "node_year": random.integers(1990, 2020, size=(NODES, 1)),
}
labels = random.integers(5, size=(NODES, 1))
partial_labels = np.where(np.arange(NODES)[:, None] < 40, labels, np.nan).astype("f4")
splits = dict(zip(["train", "valid", "test"], np.split(random.permutation(40), [20, 30]), strict=True))


def write_tables(folder: str, tables: dict[str, np.ndarray]) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, values in tables.items():
        np.savetxt(f"{folder}/{name}.csv.gz", values, "%d" if values.dtype.kind == "i" else "%.9g", ",")


def write_csv(name: str) -> None:
    tables = {"edge": graph["edge_index"].T, "num-node-list": np.array([NODES]), "num-edge-list": np.array([EDGES])}
    tables |= {"node-feat": graph["node_feat"], "edge-feat": graph["edge_feat"], "node_year": graph["node_year"]}
    write_tables(f"{name}/raw", tables | {"node-label": labels})


def write_binary(name: str) -> None:
    Path(name, "raw").mkdir(parents=True)
    np.savez_compressed(f"{name}/raw/data.npz", num_nodes_list=[NODES], num_edges_list=[EDGES], **graph)
    np.savez_compressed(f"{name}/raw/node-label.npz", node_label=partial_labels)


def write_binary_with_package(name: str) -> None:
    from ogb.io import DatasetSaver

    saver = DatasetSaver("ogbn-saved", is_hetero=False, version=1)
    saver.save_graph_list([graph | {"num_nodes": NODES}])
    saver.save_target_labels(partial_labels)
    shutil.move(saver.dataset_dir, name)


def read_with_package(name: str, binary: bool) -> dict[str, np.ndarray]:
    from ogb.nodeproppred import NodePropPredDataset

    Path(name, "processed").mkdir(exist_ok=True)
    Path(name, "RELEASE_v1.txt").touch()
    meta = {"dir_path": name, "version": 1, "download_name": name, "binary": str(binary), "split": "time"}
    meta |= {"num tasks": 1, "num classes": 5, "task type": "multiclass classification", "eval metric": "acc"}
    meta |= {"is hetero": "False", "add_inverse_edge": "False"}
    meta |= {"additional node files": "node_year", "additional edge files": "None"}
    dataset = NodePropPredDataset("ogbn-saved", meta_dict=meta)
    return dataset.graph | dataset.get_idx_split() | {"labels": dataset.labels}


with_package = "--package" in sys.argv
# Otherwise the package asks the internet for its latest version.
sys.modules["outdated"] = None
write_csv("arxiv")
(write_binary_with_package if with_package else write_binary)("papers100M-bin")
for name, y in {"arxiv": labels, "papers100M-bin": partial_labels}.items():
    write_tables(f"{name}/split/time", splits)
    shutil.make_archive(name, "zip", ".", name)
    held = read_with_package(name, name != "arxiv") if with_package else graph | splits | {"labels": y}
    held["labels"] = np.nan_to_num(held["labels"], nan=-1).ravel()
    Path("expected", name).mkdir(parents=True)
    for key, values in held.items():
        np.save(f"expected/{name}/{key}", np.atleast_1d(values))
