"""PyG's NeighborLoader and LinkNeighborLoader. docs/moving.md lists the differences."""

import copy
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.loader.utils import index_select
from torch_geometric.sampler import NegativeSampling

from . import _torch
from ._batch import Batch
from ._dataset import Dataset, attributes_of, check_pyg, ends_of

__all__ = ["LinkNeighborLoader", "NeighborLoader"]

_ONLY_DEFAULTS = {
    "subgraph_type": "directional",
    "disjoint": False,
    "temporal_strategy": "uniform",
    "time_attr": None,
    "transform_sampler_output": None,
    "neighbor_sampler": None,
    "directed": True,
}
# A hint about the input, and a choice among worker processes.
_UNUSED = ("is_sorted", "filter_per_worker")


def _take(value: Any, ids: Tensor, dim: int) -> Any:
    if isinstance(value, list | tuple):
        return [value[i] for i in ids.tolist()]
    if isinstance(value, Tensor) or not hasattr(value, "take") or value.dtype.kind in "biufc":
        return index_select(value, ids.to(getattr(value, "device", "cpu")), dim)
    return value.take(ids.cpu().numpy(), axis=dim)


def _without_type(value: Any) -> Any:
    """PyG lets a graph of one type name that type as None."""
    return value[1] if isinstance(value, tuple) and len(value) == 2 and value[0] is None else value


class _Loader(_torch.Adapter):
    def _open_pyg(
        self,
        data: Data | Dataset,
        num_neighbors: Sequence[int],
        given: Mapping[str, Any],
        defaults: Mapping[str, Any],
        fixed: Mapping[str, Any],
        arguments: dict[str, Any],
    ) -> None:
        if isinstance(num_neighbors, Mapping):
            raise ValueError("num_neighbors must be a list: edge types are not supported")
        self.data, self._opening = data, (num_neighbors, given, defaults, fixed, dict(arguments))
        self.transform: Callable[[Data], Any] | None = arguments.pop("transform", None)
        sampler = {"replace": arguments.pop("replace", None), "weight": arguments.pop("weight_attr", None)}
        sampler |= {
            "fanouts": num_neighbors.tolist() if isinstance(num_neighbors, Tensor) else num_neighbors,
            "expand": "new",
            "edge_ids": True,
        }
        for name in _UNUSED:
            arguments.pop(name, None)
        self._check_arguments(arguments, _ONLY_DEFAULTS)
        # The attributes that the engine cannot gather: each one's group and dimension.
        self._others: dict[str, tuple[str, int]] = {}
        device = "cpu"
        if isinstance(data, Dataset):
            self._template, dataset = Data(num_nodes=0), data
        else:
            dataset, device = self._wrap(data, sampler["weight"])
        self._node_names = list(dataset.node)
        self._edge_names = [name for name in dataset.edge if name not in self._others]
        defaults = {**defaults, "device": device, "prefetch": {"node": "all", "seed": [], "edge": "all"}}
        self._open(dataset, given, defaults, {**fixed, "sampler": sampler}, arguments)

    def _sources(self) -> dict[Any, Any]:
        return {None: self.data} | ({} if isinstance(self.data, Dataset) else self.data.to_dict())

    def _reopen(self) -> None:
        num_neighbors, given, defaults, fixed, arguments = self._opening
        self._open_pyg(self.data, num_neighbors, given, defaults, fixed, {**arguments, "transform": self.transform})

    def _wrap(self, data: Data, weight: str | None) -> tuple[Dataset, str]:
        check_pyg(data)
        self._template, device = copy.copy(data), "cpu"
        columns: dict[str, dict[str, Tensor]] = {"node": {}, "edge": {}}
        for name, value, group in attributes_of(data):
            dim = 0 if isinstance(value, list | tuple) else data.__cat_dim__(name, value)
            if name == weight:
                columns["edge"][name] = torch.as_tensor(value)
            if _torch.is_column(name, value) and dim % value.ndim == 0:
                columns[group][name], device = value, str(value.device) if value.is_cuda else device
            else:
                self._others[name] = group, dim
        return _torch.dataset({**ends_of(data.edge_index), "node_count": data.num_nodes}, **columns), device

    def _subgraph(self, batch: Batch) -> Data:
        out, outer, hops = copy.copy(self._template), batch.blocks[0], batch.blocks[::-1]
        ids = {"node": _torch.wide(batch._parts, "nodes"), "edge": outer.edge_ids}
        out.edge_index = _torch.edge_index(outer)
        if "num_nodes" in out:
            out.num_nodes = outer.src_count
        for name in self._node_names:
            out[name] = batch.node[name]
        for name in self._edge_names:
            out[name] = outer.edge[name]
        for name, (group, dim) in self._others.items():
            out[name] = _take(self._template[name], ids[group], dim)
        if "n_id" not in out:
            out.n_id = ids["node"]
        if "e_id" not in out:
            out.e_id = ids["edge"]
        node_counts = [0, hops[0].dst_count, *(block.src_count for block in hops)]
        out.num_sampled_nodes = [after - before for before, after in pairwise(node_counts)]
        out.num_sampled_edges = [b - a for a, b in pairwise([0, *(block.edge_count for block in hops)])]
        out.batch = None
        out.input_id = batch.positions.to(ids["node"].device, non_blocking=True)
        return out


class NeighborLoader(_Loader):
    """Yields a Data for each batch of `input_nodes`: ids, a mask, or None for every node.

    `data` is a Data or a gengine.Dataset. Beside PyG's arguments it takes config, cache, device, seed, rank and world.
    """

    def __init__(
        self, data: Data | Dataset, num_neighbors: Sequence[int], input_nodes: Any = None, **arguments: Any
    ) -> None:
        _torch.refuse("gengine.pyg.NeighborLoader", arguments, {"input_time": None})
        if not isinstance(data, Dataset):
            check_pyg(data)
        seeds = _without_type(input_nodes)
        if seeds is None:
            seeds = torch.arange(data.node_count if isinstance(data, Dataset) else data.num_nodes)
        seeds = seeds.cpu() if isinstance(seeds, Tensor) else seeds
        seeds = seeds[:, 0] if isinstance(seeds, Tensor) and seeds.shape[1:] == (1,) else seeds
        self._of_mask = isinstance(seeds, Tensor) and seeds.dtype == torch.bool
        self._open_pyg(data, num_neighbors, {"seeds": seeds}, {}, {"task": "node"}, arguments)

    def _convert(self, batch: Batch) -> Any:
        out = self._subgraph(batch)
        if self._of_mask:
            out.input_id = _torch.wide(batch._parts, "seeds")
        out.batch_size = batch.blocks[-1].dst_count
        return self.transform(out) if self.transform else out


def _negatives(neg_sampling: Any, ratio: float | None) -> int:
    sampling = NegativeSampling("binary", ratio) if ratio else NegativeSampling.cast(neg_sampling)
    if sampling is None:
        return 0
    weighted = any(getattr(sampling, name, None) is not None for name in ("weight", "src_weight", "dst_weight"))
    if not sampling.is_binary() or weighted or sampling.amount % 1 != 0:
        raise ValueError("neg_sampling must be binary, without weights, and of a whole amount")
    return int(sampling.amount)


class LinkNeighborLoader(_Loader):
    """Yields a Data for each batch of the pairs in `edge_label_index`, by default the graph's edges.

    As in PyG, a target edge may be sampled too. config={"exclude_targets": True} prevents that.
    """

    def __init__(
        self,
        data: Data | Dataset,
        num_neighbors: Sequence[int],
        edge_label_index: Any = None,
        edge_label: Tensor | None = None,
        *,
        neg_sampling: Any = None,
        neg_sampling_ratio: float | None = None,
        **arguments: Any,
    ) -> None:
        _torch.refuse("gengine.pyg.LinkNeighborLoader", arguments, {"edge_label_time": None})
        self._negatives = _negatives(neg_sampling, neg_sampling_ratio)
        index = _without_type(edge_label_index)
        if not isinstance(data, Dataset):
            check_pyg(data)
            index = data.edge_index if index is None else index
        pairs = None if index is None else torch.stack([torch.as_tensor(end) for end in ends_of(index).values()], 1)
        edge_label = None if edge_label is None else torch.as_tensor(edge_label)
        if edge_label is not None and (pairs is None or len(edge_label) != len(pairs)):
            raise ValueError(f"edge_label must have a row for each pair of edge_label_index, got {len(edge_label)}")
        if self._negatives and edge_label is not None and len(edge_label) > 0 and edge_label.min() == 0:
            edge_label = edge_label + 1  # 0 then stands for a negative
        self._labels = edge_label
        fixed = {"task": "link", "negatives": self._negatives}
        defaults = {"exclude_targets": False, "strict": False}
        self._open_pyg(data, num_neighbors, {"pairs": pairs}, defaults, fixed, arguments)

    def _convert(self, batch: Batch) -> Any:
        out = self._subgraph(batch)
        out.edge_label_index = batch.pairs.t().to(torch.int64, memory_format=torch.contiguous_format)
        if self._labels is None:
            out.edge_label = batch.labels if self._negatives else None
        else:
            given = self._labels[batch.positions.to(self._labels.device)].to(out.edge_index.device)
            out.edge_label = torch.cat([given, given.new_zeros(len(given) * self._negatives, *given.shape[1:])])
        return self.transform(out) if self.transform else out
