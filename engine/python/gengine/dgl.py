"""DGL's DataLoader with its neighbour samplers. docs/moving.md lists the differences."""

from collections.abc import Mapping, Sequence
from typing import Any

import dgl
import torch
from dgl.frame import Frame
from torch import Tensor

from . import _torch
from ._batch import Batch, Block
from ._dataset import Dataset

__all__ = ["DataLoader", "LaborSampler", "MultiLayerFullNeighborSampler", "NeighborSampler"]

# They tune DGL's prefetching thread. The engine always has its own threads and streams.
_UNUSED = ("use_prefetch_thread", "use_alternate_streams", "pin_prefetcher")


def _listed(name: str, values: Any) -> list[Any]:
    if isinstance(values, Mapping | str) or any(isinstance(value, Mapping) for value in values or ()):
        raise ValueError(f"{name} must be a plain list: node and edge types are not supported")
    return list(values or ())


class NeighborSampler:
    """What to sample. As in DGL, the last of the `fanouts` applies to the seeds."""

    def __init__(
        self,
        fanouts: Sequence[int],
        *,
        prob: str | None = None,
        replace: bool | None = None,
        prefetch_node_feats: Sequence[str] | None = None,
        prefetch_labels: Sequence[str] | None = None,
        prefetch_edge_feats: Sequence[str] | None = None,
        **others: Any,
    ) -> None:
        owner = f"gengine.dgl.{type(self).__name__}"
        others.pop("fused", None)
        _torch.refuse(owner, others, {"edge_dir": "in", "mask": None, "output_device": None})
        for name in others:
            raise ValueError(f"{owner} does not support {name}")
        self.fanouts, self.prob = _listed("fanouts", fanouts), prob
        self.prefetch_node_feats = _listed("prefetch_node_feats", prefetch_node_feats)
        self.prefetch_labels = _listed("prefetch_labels", prefetch_labels)
        self.prefetch_edge_feats = _listed("prefetch_edge_feats", prefetch_edge_feats)
        self._settings: dict[str, Any] = {"replace": replace}


class MultiLayerFullNeighborSampler(NeighborSampler):
    """Takes every neighbour."""

    def __init__(self, num_layers: int, **others: Any) -> None:
        super().__init__([-1] * num_layers, **others)


class LaborSampler(NeighborSampler):
    """LABOR-0, under which the samples of different nodes overlap."""

    def __init__(
        self, fanouts: Sequence[int], *, layer_dependency: bool = False, batch_dependency: int = 1, **others: Any
    ) -> None:
        _torch.refuse("gengine.dgl.LaborSampler", others, {"importance_sampling": 0})
        super().__init__(fanouts, **others)
        self._settings |= {"method": "labor", "layer_dependency": layer_dependency}
        self._settings |= {"batch_dependency": batch_dependency}


class DataLoader(_torch.Adapter):
    """Yields (input_nodes, output_nodes, blocks) for each batch of `indices`.

    `graph` is a DGLGraph or a gengine.Dataset. Beside DGL's arguments it takes config, cache, seed, rank and world.
    """

    def __init__(
        self,
        graph: Any,
        indices: Any,
        graph_sampler: NeighborSampler,
        device: Any = None,
        use_ddp: bool = False,
        ddp_seed: int | None = None,
        *,
        use_uva: bool = False,
        **arguments: Any,
    ) -> None:
        if not isinstance(graph_sampler, NeighborSampler):
            raise ValueError(f"graph_sampler must be a sampler from gengine.dgl, got {type(graph_sampler)}")
        if isinstance(indices, Mapping):
            raise ValueError("indices must be node ids: node types are not supported")
        self._arguments = {**arguments, "device": device, "use_ddp": use_ddp, "ddp_seed": ddp_seed, "use_uva": use_uva}
        for name in _UNUSED:
            arguments.pop(name, None)
        self._check_arguments(arguments, {"gpu_cache": None})
        self.graph, self.indices, self.graph_sampler = graph, indices, graph_sampler
        self._id_type = getattr(graph, "idtype", torch.int64)
        data = graph if isinstance(graph, Dataset) else self._wrap(graph, graph_sampler.prob)
        wanted = {
            "node": graph_sampler.prefetch_node_feats,
            "seed": graph_sampler.prefetch_labels,
            "edge": graph_sampler.prefetch_edge_feats,
        }
        self._prefetch = {scope: self._gathered(scope, names) for scope, names in wanted.items()}
        self._frames = self._frames_of(graph)
        sampler = {**graph_sampler._settings, "fanouts": graph_sampler.fanouts[::-1], "weight": graph_sampler.prob}
        sampler |= {"expand": "all", "edge_ids": True, "mode": "uva" if use_uva else None}
        defaults: dict[str, Any] = {
            "device": _torch.device_name("cuda" if use_uva else getattr(graph, "device", "cpu")),
            "cache": {"column": next(iter(self._prefetch["node"]), None)},
        }
        if use_ddp:
            arguments |= {"rank": torch.distributed.get_rank(), "world": torch.distributed.get_world_size()}
            defaults["seed"] = ddp_seed
        given = {"seeds": indices.cpu() if isinstance(indices, Tensor) else indices}
        fixed = {"task": "node", "sampler": sampler, "prefetch": self._prefetch}
        self._open(data, given, defaults, fixed, {**arguments, "device": device})
        self.device = torch.device(self._loader.device)

    def _sources(self) -> dict[Any, Any]:
        graph, sampler = self.graph, self.graph_sampler
        found = {"graph": graph, "structure": getattr(graph, "_graph", None), ("fanouts", *sampler.fanouts): None}
        for group in ("ndata", "edata"):
            found |= {(group, name): rows for name, rows in getattr(graph, group, {}).items()}
        return found

    def _reopen(self) -> None:
        DataLoader.__init__(self, self.graph, self.indices, self.graph_sampler, **self._arguments)

    @staticmethod
    def _wrap(graph: Any, prob: str | None) -> Dataset:
        if not isinstance(graph, dgl.DGLGraph) or not graph.is_homogeneous or graph.is_block:
            raise ValueError("graph must be a gengine.Dataset or a DGLGraph of one node type and one edge type")
        src, dst = graph.edges(order="eid")
        node = {name: rows for name, rows in graph.ndata.items() if _torch.is_column(name, rows)}
        edge = {name: rows for name, rows in graph.edata.items() if name == prob or _torch.is_column(name, rows)}
        return _torch.dataset({"src": src.cpu(), "dst": dst.cpu(), "node_count": graph.num_nodes()}, node, edge)

    def _gathered(self, scope: str, names: list[str]) -> list[str]:
        """Leaves to DGL the features that the engine cannot hold, and to the engine the error for unknown ones."""
        own = getattr(self.graph, "edata" if scope == "edge" else "ndata", {})
        return [name for name in names if name not in own or _torch.is_column(name, own[name])]

    @staticmethod
    def _frames_of(graph: Any) -> tuple[Frame, Frame]:
        """A block takes rows from these when a feature that was not prefetched is first read."""
        if not isinstance(graph, Dataset):
            return graph._node_frames[0], graph._edge_frames[0]
        node, edge = ({name: _torch.tensor(rows) for name, rows in each.items()} for each in (graph.node, graph.edge))
        return Frame(node, graph.node_count), Frame(edge, graph.edge_count)

    def _ids(self, batch: Batch, *keys: str | int) -> Tensor:
        if self._id_type == torch.int64:
            return _torch.wide(batch._parts, *keys)
        narrow: Tensor = batch._parts.array(*keys)
        return narrow

    def _frame(self, whole: Frame, ids: Tensor) -> Frame:
        frame = whole.subframe(ids).to(self.device)
        frame[dgl.NID] = ids  # EID is the same name
        return frame

    def _block(self, batch: Batch, block: Block, nodes: Tensor) -> Any:
        indptr, indices = (self._ids(batch, "blocks", block._number, name) for name in ("indptr", "indices"))
        # DGL accepts no edge ids here, but its kernels for edge values then fail.
        rows = "csc", (indptr, indices, torch.arange(len(indices), dtype=indices.dtype, device=indices.device))
        made = dgl.create_block(
            rows, block.src_count, block.dst_count, self._id_type, self.device, node_count_check=False
        )
        of_nodes, of_edges = self._frames
        dgl.utils.set_new_frames(
            made,
            node_frames=[self._frame(of_nodes, nodes[:count]) for count in (block.src_count, block.dst_count)],
            edge_frames=[self._frame(of_edges, block.edge_ids.to(self._id_type))],
        )
        made.edata.update({name: block.edge[name] for name in self._prefetch["edge"]})
        return made

    def _convert(self, batch: Batch) -> tuple[Tensor, Tensor, list[Any]]:
        nodes = self._ids(batch, "nodes")
        blocks = [self._block(batch, block, nodes) for block in batch.blocks]
        blocks[0].srcdata.update({name: batch.node[name] for name in self._prefetch["node"]})
        blocks[-1].dstdata.update({name: batch.seed[name] for name in self._prefetch["seed"]})
        return nodes, nodes[: batch.blocks[-1].dst_count].clone(), blocks
