"""by_blocks: turns a model, or a list of layers, into a program for each batch."""

import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
import torch_geometric.nn as pyg
from torch import Tensor, fx, nn
from torch.overrides import TorchFunctionMode
from torch_geometric.nn.conv.hetero_conv import group
from torch_geometric.nn.models.basic_gnn import BasicGNN

from ._blocks import NodeType, Subgraph
from ._blocks_layers import check_by_row, check_conv, check_hooks, refuse
from ._blocks_program import Program, Step
from ._blocks_traced import check_traced, read_traced
from ._kernels import uncompiled

Between = Callable[[Tensor], Tensor]
Steps = dict[NodeType, Step]


class _NoBatchNorm(TorchFunctionMode):
    """A function cannot be checked as a module is, but the usual way in which one mixes the nodes shows as it runs."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is nn.functional.batch_norm and (kwargs or {}).get("training"):
            refuse("batch_norm", "in training it normalises over all nodes of the batch. Use layer norm, or eval()")
        return function(*args, **kwargs or {})


def _watched(function: Between, x: Tensor) -> Tensor:
    thread = threading.get_ident()

    def check_norm(module: nn.Module, _: Any) -> None:
        is_norm = any(kind.__module__.startswith(pyg.norm.__name__) for kind in type(module).__mro__)
        if is_norm and threading.get_ident() == thread:
            check_by_row(module, in_use=True)

    with _NoBatchNorm(), nn.modules.module.register_module_forward_pre_hook(check_norm):
        return function(x)


def _apply(program: Program, function: Between | None, x: Step) -> Step:
    if function is None:
        return x
    if function in (torch.relu, nn.functional.relu, Tensor.relu):
        return program.relu(x)
    return program.module(function if isinstance(function, nn.Module) else partial(_watched, function), x)


def _taken_by(conv: Any, edge_values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the given edge values that a layer has an argument for."""
    given = {name: values for name, values in edge_values.items() if values is not None}
    return {name: values for name, values in given.items() if name in inspect.signature(conv.forward).parameters}


def _check_taken(convs: Sequence[Any], edge_values: Mapping[str, Any]) -> None:
    for name, values in edge_values.items():
        if values is not None and not any(_taken_by(conv, {name: values}) for conv in convs):
            raise ValueError(f"no layer of the model takes {name}")


def _check_basic(model: Any, in_use: bool) -> None:
    check_hooks(model)
    for conv in model.convs:
        check_conv(conv, in_use)
    for part in (*model.norms, model.act, model.dropout, getattr(model, "jk", None), getattr(model, "lin", None)):
        if isinstance(part, nn.Module):
            check_by_row(part, in_use)


def _read_basic(model: Any, program: Program, x: Step, edge_values: Mapping[str, Any]) -> Step:
    edge_values = {name: values for name, values in edge_values.items() if values is not None}
    for name in edge_values:
        if not getattr(model, f"supports_{name}"):
            raise ValueError(f"no layer of the model takes {name}")
    kept = []
    for number, (conv, norm) in enumerate(zip(model.convs, model.norms, strict=True), 1):
        x = program.conv(conv, None, x, x, edge_values)
        if number < model.num_layers or model.jk_mode is not None:
            for part in (model.act, norm, model.dropout) if model.act_first else (norm, model.act, model.dropout):
                x = _apply(program, part, x)
            kept.append(x)
    if hasattr(model, "jk"):
        x = program.by_row(lambda *rows: model.jk(list(rows)), *kept)
    return _apply(program, getattr(model, "lin", None), x)


def _convs_of(layer: Any) -> list[Any]:
    return list(layer.convs.values()) if type(layer) is pyg.HeteroConv else [layer]


def _read_hetero_conv(layer: Any, program: Program, x: Steps, edge_values: Mapping[str, Any]) -> Steps:
    found: dict[NodeType, list[Step]] = {}
    for kind, conv in layer.convs.items():
        if kind not in program.graph.edge_stores:
            continue
        for end in {kind[0], kind[2]} - x.keys():
            refuse(layer, f"the layer before it gives no rows for the node type {end}")
        values = {name: by_type.get(kind) for name, by_type in _taken_by(conv, edge_values).items()}
        found.setdefault(kind[2], []).append(program.conv(conv, kind, x[kind[0]], x[kind[2]], values))
    return {kind: program.by_row(lambda *rows: group(list(rows), layer.aggr), *steps) for kind, steps in found.items()}


class ByBlocks(nn.Module):
    """What by_blocks returns."""

    def __init__(self, model: Any, between: Any, fuse: bool) -> None:
        super().__init__()
        self.model: Any = nn.ModuleList(model) if isinstance(model, list | tuple) else model
        self.fuse, self._is_list = fuse, isinstance(self.model, nn.ModuleList)
        if between is not None and not self._is_list:
            raise ValueError("between is for a list of layers: a whole model has its own steps between them")
        gaps = len(self.model) - 1 if self._is_list else 0
        self._between = list(between) if isinstance(between, list | tuple | nn.ModuleList) else [between] * gaps
        if gaps < 0:
            raise ValueError("by_blocks needs at least one layer")
        if len(self._between) != gaps or not all(each is None or callable(each) for each in self._between):
            raise ValueError(f"between must be a function, or a list of one for each of the {gaps} gaps between layers")
        # Registered, so that train(), eval(), to() and parameters() reach them.
        self.between = nn.ModuleList(dict.fromkeys(each for each in self._between if isinstance(each, nn.Module)))
        self.training = getattr(self.model, "training", True)
        self._check(in_use=False)

    def _check(self, in_use: bool) -> None:
        model = self.model
        if self._is_list:
            for layer in model:
                check_hooks(layer)
                for conv in _convs_of(layer):
                    check_conv(conv, in_use)
            for module in self.between:
                check_by_row(module, in_use)
        elif isinstance(model, fx.GraphModule):
            check_traced(model, in_use)
        elif getattr(type(model), "forward", None) is BasicGNN.forward:
            _check_basic(model, in_use)
        else:
            reason = (
                "its forward method is its own. Give by_blocks a list of its layers, or write it over blocks(batch)"
            )
            refuse(model, reason)

    def _read_layers(self, program: Program, x: Steps, edge_values: Mapping[str, Any]) -> Steps:
        _check_taken([conv for layer in self.model for conv in _convs_of(layer)], edge_values)
        for layer, between in zip(self.model, [*self._between, None], strict=True):
            if program.graph.is_typed:
                x = _read_hetero_conv(layer, program, x, edge_values)
            else:
                x = {None: program.conv(layer, None, x[None], x[None], _taken_by(layer, edge_values))}
            x = {kind: _apply(program, between, step) for kind, step in x.items()}
        return x

    def _check_types(self, batch: Any, is_typed: bool, arguments: Mapping[str, Any]) -> None:
        for part in self.model if self._is_list else [self.model]:
            if isinstance(part, pyg.HeteroConv | fx.GraphModule) != is_typed:
                advice = "use to_hetero or HeteroConv" if is_typed else "it is made for a HeteroData"
                refuse(part, f"the batch has {'' if is_typed else 'no '}types, but {advice}")
        for name, value in arguments.items():
            if value is not None and not isinstance(value, Mapping if is_typed else Tensor):
                raise ValueError(f"{name} must be a {'dict by type' if is_typed else 'tensor'} for this batch")
            for kind in value if isinstance(value, Mapping) else ():
                if kind not in (known := batch.node_types if name == "x" else batch.edge_types):
                    raise ValueError(f"{name} has an entry for {kind!r}, which is none of the batch's types {known}")

    def _follow_layers(self) -> None:
        """Takes the mode of a list's layers, when the caller has switched the model that they came from."""
        if not self._is_list or any(layer.training == self.training for layer in self.model):
            return
        self.training = not self.training
        for module in self.between.modules():
            # A batch norm can only run frozen, so its mode is the caller's choice.
            if not getattr(module, "track_running_stats", False):
                module.training = self.training

    @uncompiled
    def forward(self, batch: Any, x: Any = None, *, edge_weight: Any = None, edge_attr: Any = None) -> Any:
        """The model's outputs for the seeds. For a HeteroData they are a dict by node type, as the arguments are."""
        self._follow_layers()
        self._check(in_use=True)
        graph, edge_values = Subgraph(batch), {"edge_weight": edge_weight, "edge_attr": edge_attr}
        self._check_types(batch, graph.is_typed, {"x": x, **edge_values})
        rows = {kind: store.get("x") for kind, store in graph.node_stores.items()}
        rows |= {} if x is None else x if graph.is_typed else {None: x}
        program = Program(graph)
        if isinstance(self.model, fx.GraphModule):
            found = read_traced(self.model, program, rows, edge_values)
        elif self._is_list:
            given = {kind: program.given(kind, each) for kind, each in rows.items()}
            found = self._read_layers(program, given, edge_values)
        else:
            found = {None: _read_basic(self.model, program, program.given(None, rows[None]), edge_values)}
        for kind in graph.seeds.keys() - found.keys():
            raise ValueError(f"the model gives no output for the seeds' type {kind}")
        # The first call gives every lazy layer its shape, as the model's own would.
        is_lazy = any(nn.parameter.is_lazy(each) for each in self.parameters())
        outputs = program.run([found[kind] for kind in graph.seeds], self.fuse, runs_all=is_lazy)
        return dict(zip(graph.seeds, outputs, strict=True)) if graph.is_typed else outputs[0]


def by_blocks(model: Any, between: Between | Sequence[Between | None] | None = None, *, fuse: bool = True) -> nn.Module:
    """A module that shares the model's parameters, and that computes only what the seeds of a batch need.

    `model` is one of PyG's GraphSAGE, GCN, GAT and GIN, a model from to_hetero, or a list of layers. `between`
    follows each layer of a list but the last, and must treat each row alone. With `fuse`, the engine runs plain
    GraphSAGE layers on the CPU as one operation. A model that would give another result this way is a ValueError.
    """
    return ByBlocks(model, between, fuse)
