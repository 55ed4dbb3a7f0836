"""by_blocks and blocks against the model's own pass over the whole batch."""

import copy
import random
import runpy

import pytest
import torch
import torch_geometric.loader
import torch_geometric.nn as pyg
from conftest import real_data
from support import ROOT, multigraph
from torch import nn
from torch.nn import functional
from torch.testing import assert_close
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn.models.basic_gnn import BasicGNN

import gengine.pyg
from gengine.pyg import NeighborLoader, blocks, by_blocks
from gengine.torch import aggregate, relu_dropout

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
WIDTH = 6
COUNTS = {"a": 40, "b": 25, "c": 8}
RELATIONS = [("a", "knows", "a"), ("a", "buys", "b"), ("b", "sold", "a"), ("b", "in", "c"), ("c", "has", "b")]


def untyped(seed=0):
    edges = {"edge_index": torch.from_numpy(multigraph(seed)), "weight": torch.rand(400), "attr": torch.randn(400, 3)}
    return Data(x=torch.randn(60, WIDTH), **edges)


def typed(sizes=(120, 60, 60, 20, 20)):
    data = HeteroData({kind: {"x": torch.randn(count, WIDTH)} for kind, count in COUNTS.items()})
    for kind, size in zip(RELATIONS, sizes, strict=True):
        data[kind].edge_index = torch.stack([torch.randint(COUNTS[end], (size,)) for end in kind[::2]])
        data[kind].attr = torch.randn(size, 3)
    return data


def first(data, fanouts=(3, 3), **options):
    seeds = ("a", torch.arange(5)) if isinstance(data, HeteroData) else torch.arange(5)
    return next(iter(NeighborLoader(data, list(fanouts), seeds, batch_size=5, **options)))


def draw_batch(draw, data):
    """A batch of nodes or links from either library's loader, and how many seeds of each type it has."""
    library, is_typed = draw.choice([gengine.pyg, gengine.pyg, torch_geometric.loader]), isinstance(data, HeteroData)
    fanouts = [draw.choice([0, 2, 3, 3, -1]) for _ in range(draw.randint(1, 3))]
    options = {"batch_size": draw.randint(1, 9), "shuffle": True, "replace": draw.random() < 0.2}
    if library is gengine.pyg:
        options |= draw.choice([{}, {}, {"disjoint": True}, {"subgraph_type": "induced"}])
    if draw.random() < 0.6:
        kind = draw.choice([*COUNTS]) if is_typed else None
        batch = next(iter(library.NeighborLoader(data, fanouts, input_nodes=kind, **options)))
        return batch, {kind: (batch[kind] if is_typed else batch).batch_size}
    kind, negatives = draw.choice(RELATIONS[:3]) if is_typed else None, draw.choice([None, "binary", "triplet"])
    batch = next(iter(library.LinkNeighborLoader(data, fanouts, kind, neg_sampling=negatives, **options)))
    source, target = kind[::2] if is_typed else (None, None)
    stores = [batch[name] for name in (source, kind, target)] if is_typed else [batch] * 3
    if negatives == "triplet":
        used = stores[0].src_index, torch.cat([stores[2].dst_pos_index, stores[2].dst_neg_index])
    else:
        used = stores[1].edge_label_index
    counts = [int(positions.max()) + 1 for positions in used]
    return batch, {source: max(counts)} if source == target else {source: counts[0], target: counts[1]}


def shuffle_edges(batch):
    """As a transform might, it leaves the loader's counts of edges wrong."""
    for store in batch.edge_stores:
        kept = torch.randperm(store.num_edges)[2:]
        store.update({name: store[name][kept] for name in ("weight", "attr") if name in store})
        store.edge_index = store.edge_index[:, kept]


def draw_model(draw, is_typed):
    """One of PyG's models, and the edge attribute that each of its further arguments takes."""
    kind = draw.choice([pyg.GraphSAGE, pyg.GraphSAGE, pyg.GAT, pyg.GIN] + ([] if is_typed else [pyg.GCN]))
    options, arguments = {"out_channels": draw.choice([None, 3])}, {}

    def sometimes(**choices):
        options.update({name: draw.choice(values) for name, values in choices.items() if draw.random() < 0.25})

    sometimes(act=["elu", None, torch.tanh, nn.PReLU()], act_first=[True], jk=["last", "cat", "max", "lstm"])
    if draw.random() < 0.25:
        options |= draw.choice([{"norm": "batch_norm"}, {"norm": "layer_norm", "norm_kwargs": {"mode": "node"}}])
    if kind is pyg.GraphSAGE:
        sometimes(aggr=["sum", "max", ["mean", "min"]], normalize=[True], project=[True])
        sometimes(root_weight=[False], bias=[False])
    elif kind is pyg.GCN:
        sometimes(improved=[True], bias=[False], add_self_loops=[False], normalize=[False])
        arguments = draw.choice([{}, {"edge_weight": "weight"}])
    elif kind is pyg.GAT:
        sometimes(heads=[2], v2=[True], residual=[True], add_self_loops=[False])
        arguments = draw.choice([{}, {"edge_attr": "attr"}])
        options |= ({"edge_dim": 3} if arguments else {}) | ({"add_self_loops": False} if is_typed else {})
    else:
        sometimes(train_eps=[True], eps=[0.3], aggr=["mean"])
    model = kind(WIDTH, 8, draw.randint(1, 3), **options)
    if is_typed:
        model = pyg.to_hetero(model, (list(COUNTS), RELATIONS), aggr=draw.choice(["sum", "mean", "max"]))
    return model.train(options.get("norm") != "batch_norm"), arguments


def results(outputs, model, inputs):
    """The outputs, and the gradients of a sum of them. A parameter that takes no part has None."""
    slopes = torch.Generator().manual_seed(0)
    loss = sum((outputs[kind] * torch.randn(outputs[kind].shape, generator=slopes)).sum() for kind in sorted(outputs))
    learned = dict(model.named_parameters()) | {f"x of {kind}": x for kind, x in inputs.items() if x.requires_grad}
    return outputs, dict(zip(learned, torch.autograd.grad(loss, [*learned.values()], allow_unused=True), strict=True))


def assert_same(fast, own, model, batch, seeds, **edge_values):
    is_typed = isinstance(batch, HeteroData)
    x, index = (batch.x_dict, batch.edge_index_dict) if is_typed else (batch.x, batch.edge_index)
    found, whole = fast(batch, **edge_values), own(x, index, **edge_values)
    found, whole, x = (each if is_typed else {None: each} for each in (found, whole, x))
    expected = {kind: whole[kind][:count] for kind, count in seeds.items()}
    (found, found_slopes), (expected, slopes) = results(found, model, x), results(expected, model, x)
    assert_close(found, expected, rtol=1e-4, atol=1e-5 * max(1, *(out.abs().max().item() for out in expected.values())))
    scale = max(slope.abs().max().item() for slope in slopes.values() if slope is not None and slope.numel())
    assert_close(found_slopes, slopes, rtol=1e-4, atol=1e-5 * max(1, scale))


def draw_case(seed, is_typed):
    torch.manual_seed(seed)
    draw = random.Random(seed)
    batch, seeds = draw_batch(draw, typed() if is_typed else untyped(seed))
    if draw.random() < 0.25:
        shuffle_edges(batch)
    for store in batch.node_stores:
        store.x.requires_grad_(draw.random() < 0.3)
    return draw, batch, seeds


@pytest.mark.parametrize("is_typed", [False, True])
@pytest.mark.parametrize("seed", range(60))
def test_a_model_gives_its_own_outputs_and_gradients(seed, is_typed):
    draw, batch, seeds = draw_case(seed, is_typed)
    model, arguments = draw_model(draw, is_typed)
    values = {argument: batch.collect(name) if is_typed else batch[name] for argument, name in arguments.items()}
    assert_same(by_blocks(model), model, model, batch, seeds, **values)


def draw_conv(draw, shares_nodes):
    loops = {"add_self_loops": shares_nodes}
    makers = [
        lambda: pyg.SAGEConv(WIDTH, WIDTH),
        lambda: pyg.GraphConv(WIDTH, WIDTH, aggr=draw.choice(["add", "mean", "max"])),
        lambda: pyg.GATConv((WIDTH, WIDTH), 3, heads=2, **loops),
        lambda: pyg.GATv2Conv(WIDTH, WIDTH, share_weights=True, **loops),
        lambda: pyg.TransformerConv(WIDTH, WIDTH, beta=True),
        lambda: pyg.GINConv(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh())),
    ]
    return draw.choice(makers + [lambda: pyg.GCNConv(WIDTH, WIDTH)] * shares_nodes)()


@pytest.mark.parametrize("is_typed", [False, True])
@pytest.mark.parametrize("seed", range(100, 125))
def test_a_list_of_layers_gives_the_outputs_and_gradients_of_a_loop_over_them(seed, is_typed):
    draw, batch, seeds = draw_case(seed, is_typed)

    def draw_layer():
        convs = {kind: draw_conv(draw, kind[0] == kind[2]) for kind in RELATIONS}
        return pyg.HeteroConv(convs, draw.choice(["sum", "mean", "max"])) if is_typed else convs[RELATIONS[0]]

    layers = [draw_layer() for _ in range(draw.randint(1, 3))]
    between = draw.choice([torch.relu, lambda x: x.sin(), nn.Sequential(nn.LayerNorm(WIDTH), nn.ReLU())])

    def own(x, index):
        for layer in layers[:-1]:
            x = layer(x, index)
            x = {kind: between(rows) for kind, rows in x.items()} if is_typed else between(x)
        return layers[-1](x, index)

    fast = by_blocks(layers, between)
    assert_same(fast, own, fast, batch, seeds)


@pytest.mark.parametrize("aggr", ["add", "mean", "max"])
def test_graph_conv_takes_edge_weights(aggr):
    torch.manual_seed(0)
    batch, layers = first(untyped()), [pyg.GraphConv(WIDTH, WIDTH, aggr) for _ in range(2)]

    def own(x, index, edge_weight):
        return layers[1](layers[0](x, index, edge_weight), index, edge_weight)

    assert_same(fast := by_blocks(layers), own, fast, batch, {None: 5}, edge_weight=batch.weight)


class Written(nn.Module):
    """A model as PyG's guide to to_hetero writes them."""

    def __init__(self, last=lambda x: functional.log_softmax(x, dim=-1)):
        super().__init__()
        self.conv1, self.skip = pyg.SAGEConv((-1, -1), 8), pyg.Linear(-1, 8)
        self.conv2, self.head, self.last = pyg.GINEConv(nn.Linear(8, 8), edge_dim=3), nn.Linear(16, 3), last

    def forward(self, x, edge_index, edge_attr):
        x = (self.conv1(x, edge_index) + 0.5 * self.skip(x)).relu()
        x = functional.dropout(x, p=0.5, training=False)
        return self.last(self.head(torch.cat([x, self.conv2(x, edge_index, edge_attr)], dim=1)))


def test_a_hand_written_lazy_model_runs_after_to_hetero():
    torch.manual_seed(0)
    batch = first(data := typed())
    model, attributes = pyg.to_hetero(Written(), data.metadata()), batch.collect("attr")
    fast = by_blocks(model)
    fast(batch, edge_attr=attributes)
    assert not any(map(nn.parameter.is_lazy, model.parameters()))
    assert_same(fast, model, model, batch, {"a": 5}, edge_attr=attributes)


def test_an_edge_type_without_edges_changes_nothing():
    torch.manual_seed(0)
    batch = first(data := typed((120, 0, 60, 0, 0)))
    model = pyg.to_hetero(pyg.GraphSAGE(WIDTH, 8, 2), data.metadata())
    assert_same(by_blocks(model), model, model, batch, {"a": 5})


def test_pairs_may_be_of_a_type_that_has_no_edges():
    torch.manual_seed(0)
    data, pairs = typed(), (("a", "likes", "b"), torch.tensor([[3, 5, 7], [1, 1, 2]]))
    batch = next(iter(gengine.pyg.LinkNeighborLoader(data, [3, 3], pairs, batch_size=3)))
    model = pyg.to_hetero(pyg.GraphSAGE(WIDTH, 8, 2), data.metadata())
    assert_same(by_blocks(model), model, model, batch, {"a": 3, "b": 2})


def replaced(kind, name, part):
    model = kind(WIDTH, 8, 2)
    setattr(model.convs[0], name, part)
    return model


@pytest.mark.parametrize("name", ["lin_l", "lin_r"])
def test_a_sage_layer_may_have_other_parts(name):
    torch.manual_seed(0)
    for part in nn.Linear(WIDTH, 8), nn.Sequential(nn.Linear(WIDTH, 8), nn.Tanh()):
        model = replaced(pyg.GraphSAGE, name, part)
        assert_same(by_blocks(model), model, model, first(untyped()), {None: 5})


def is_fused(out):
    return "SageStack" in out.grad_fn.name()


@pytest.mark.parametrize("layers", [1, 2, 3, 4])
@pytest.mark.parametrize("hidden", [5, 72])
def test_fused_layers_give_the_models_results_over_many_tiles(layers, hidden):
    torch.manual_seed(0)
    data = Data(x=torch.randn(3000, 37), edge_index=torch.randint(3000, (2, 12000)))
    batch = next(iter(NeighborLoader(data, [4, 3, 2], batch_size=300)))
    model = pyg.GraphSAGE(37, hidden, layers, 7)
    assert is_fused(by_blocks(model)(batch)) and not is_fused(by_blocks(model, fuse=False)(batch))
    assert_same(by_blocks(model), model, model, batch, {None: 300})


@pytest.mark.parametrize("p", [0.3, 0.5])
def test_fused_layers_drop_what_relu_dropout_drops_and_can_be_gone_through_twice(p):
    torch.manual_seed(0)
    batch, model = first(untyped(), (3, 3, 3)), pyg.GraphSAGE(WIDTH, 16, 3, dropout=p)

    def by_hand(batch):
        x = batch.x
        for conv, block in zip(model.convs, blocks(batch), strict=True):
            x = conv.lin_l(aggregate(x, block)) + conv.lin_r(x[: block.dst_count])
            x = x if conv is model.convs[-1] else relu_dropout(x, p)
        return x

    found = []
    for run in by_hand, by_blocks(model), by_blocks(model, fuse=False):
        torch.manual_seed(1)
        out = run(batch)
        torch.autograd.grad(out.sum(), [*model.parameters()], retain_graph=True)
        found.append(results({None: out}, model, {}))
    assert_close(found[1:], found[:1] * 2)
    assert not torch.allclose(out, by_blocks(model).eval()(batch)) and not model.training


@pytest.mark.parametrize("kind", [pyg.GraphSAGE, pyg.GAT])
def test_with_dropout_its_outputs_are_distributed_as_the_models(kind):
    torch.manual_seed(0)
    batch, model, draws = first(untyped()), kind(WIDTH, 16, 2, 2, dropout=0.3), 300
    fast = by_blocks(model)
    with torch.no_grad():
        ours = torch.stack([fast(batch) for _ in range(draws)])
        own = torch.stack([model(batch.x, batch.edge_index)[:5] for _ in range(draws)])
    assert ((ours.mean(0) - own.mean(0)).abs() < 4 * ((ours.var(0) + own.var(0)) / draws).sqrt()).all()
    assert_close(ours.std(0).mean(), own.std(0).mean(), rtol=0.08, atol=0)


def test_second_derivatives_need_layers_that_are_not_fused():
    torch.manual_seed(0)
    batch, model = first(untyped()), pyg.GraphSAGE(WIDTH, 8, 2)

    def penalty(out):
        slopes = torch.autograd.grad(out.square().sum(), [*model.parameters()], create_graph=True)
        return results({None: torch.cat([slope.flatten() for slope in slopes])}, model, {})

    assert_close(penalty(by_blocks(model, fuse=False)(batch)), penalty(model(batch.x, batch.edge_index)[:5]))
    with pytest.raises(ValueError, match="fuse=False"):
        penalty(by_blocks(model)(batch))


@pytest.mark.parametrize("kind", [pyg.GraphSAGE, pyg.GCN, pyg.GIN])
def test_doubles_autocast_and_inference_mode(kind):
    torch.manual_seed(0)
    batch, model = first(untyped()), kind(WIDTH, 8, 2)
    with torch.autocast("cpu"):
        assert_close(by_blocks(model)(batch), model(batch.x, batch.edge_index)[:5], rtol=0.03, atol=0.03)
    with torch.inference_mode():
        assert_close(by_blocks(model)(batch), model(batch.x, batch.edge_index)[:5])
    batch.x = batch.x.double()
    assert_close(by_blocks(model.double())(batch), model(batch.x, batch.edge_index)[:5])


def test_torch_compile_leaves_the_engines_part_as_it_is():
    batch, fast = first(untyped()), by_blocks(pyg.GraphSAGE(WIDTH, 8, 2))

    def by_hand(batch):
        return relu_dropout(aggregate(batch.x, blocks(batch)[0]), 0).sin()

    for run in fast, by_hand:
        assert_close(torch.compile(run, backend="eager")(batch), run(batch))


def test_it_shares_the_parameters_takes_other_inputs_and_can_be_copied():
    torch.manual_seed(0)
    batch, model, table = first(untyped()), pyg.GraphSAGE(4, 8, 2), nn.Embedding(60, 4)
    fast = by_blocks(model)
    assert [*map(id, fast.parameters())] == [*map(id, model.parameters())]
    found, expected = fast(batch, table(batch.n_id)), model(table(batch.n_id), batch.edge_index)[:5]
    assert_close(results({None: found}, table, {}), results({None: expected}, table, {}))
    assert_close(copy.deepcopy(fast)(batch, table(batch.n_id)), expected)


@pytest.mark.parametrize("kind", [pyg.GraphSAGE, pyg.GCN, pyg.GIN])
def test_it_keeps_no_row_for_an_edge_and_no_hidden_row_for_the_last_hop(kind):
    torch.manual_seed(0)
    batch, model, shapes = first(untyped(), (5, 5)), kind(WIDTH, 16, 2), []
    with torch.autograd.graph.saved_tensors_hooks(lambda saved: shapes.append(saved.shape), lambda _: None):
        by_blocks(model, fuse=False)(batch)
    inner = sum(batch.num_sampled_nodes[:2])
    assert max(shape[0] for shape in shapes if len(shape) == 2) == inner < batch.num_nodes < batch.num_edges


def test_blocks_are_the_hops_that_the_loader_counted():
    torch.manual_seed(0)
    batch = first(untyped(), (2, 2, 2))
    nodes, edges = (
        torch.tensor(steps).cumsum(0).tolist() for steps in (batch.num_sampled_nodes, batch.num_sampled_edges)
    )
    found = blocks(batch)[::-1]
    assert [(*block.size, block.edge_count) for block in found] == [*zip(nodes[1:], nodes, edges, strict=False)]
    for block in found:
        assert torch.equal(block.edge_index, batch.edge_index[:, : block.edge_count])
        assert torch.equal(block.take(batch.weight), batch.weight[: block.edge_count])


@pytest.mark.parametrize("seed", range(200, 210))
def test_typed_blocks_serve_a_hand_written_loop(seed):
    _, batch, seeds = draw_case(seed, is_typed=True)
    layers = [pyg.HeteroConv({kind: pyg.SAGEConv(WIDTH, WIDTH) for kind in RELATIONS}) for _ in range(2)]
    x = whole = batch.x_dict
    for layer, by_type in zip(layers, blocks(batch, 2), strict=True):
        whole, sums = layer(whole, batch.edge_index_dict), {}
        for kind, block in by_type.items():
            pair = x[kind[0]][: block.src_count], x[kind[2]][: block.dst_count]
            sums[kind[2]] = sums.get(kind[2], 0) + layer.convs[kind](pair, block.edge_index, block.size)
        x = sums
    assert_close({kind: x[kind] for kind in seeds}, {kind: whole[kind][:count] for kind, count in seeds.items()})


@pytest.mark.parametrize(
    ("case", "of_its_own_pass"), [("Cora, GraphSAGE", 80.1), ("ACM, GraphSAGE after to_hetero", 84.2)]
)
def test_with_dropout_it_reaches_the_models_accuracy(case, of_its_own_pass):
    script = runpy.run_path(ROOT / "spec/bench/blocks_accuracy.py")
    folder, read, make_model = script["CASES"][case]
    assert abs(script["accuracy"](*read(real_data(folder)), make_model, 0, is_by_blocks=True) - of_its_own_pass) < 3


class OwnConv(pyg.SAGEConv):
    def message(self, x_j):
        return x_j - x_j.mean(0)


class OwnModel(BasicGNN):
    supports_edge_weight = supports_edge_attr = False

    def init_conv(self, inputs, outputs):
        return OwnConv(inputs, outputs)


def hooked(part, register="register_forward_hook"):
    model = pyg.GraphSAGE(WIDTH, 8, 2, jk="lstm")
    getattr(model.get_submodule(part), register)(lambda *_: None)
    return model


def traced(last):
    return pyg.to_hetero(Written(last), (list(COUNTS), RELATIONS))


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: pyg.GraphSAGE(WIDTH, 8, 2, norm="layer_norm"), "LayerNorm: it normalises over all nodes"),
        (lambda: pyg.GraphSAGE(WIDTH, 8, 2, norm="graph_norm"), "GraphNorm: it is not known to treat each node"),
        (lambda: pyg.GCN(WIDTH, 8, 2, norm="batch", norm_kwargs={"track_running_stats": False}), "without running"),
        (lambda: pyg.GraphSAGE(WIDTH, 8, 2, aggr="lstm"), "LSTMAggregation: it is not known to read the edges"),
        (lambda: pyg.GraphSAGE(WIDTH, 8, 2, flow="target_to_source"), "its flow runs against"),
        (lambda: pyg.GCN(WIDTH, 8, 2, cached=True), "cached=True"),
        (lambda: pyg.GCN(WIDTH, 8, 2, aggr="mean"), "its aggr must be a sum"),
        (lambda: pyg.EdgeCNN(WIDTH, 8, 2), "EdgeConv: it is none of SAGEConv"),
        (lambda: OwnModel(WIDTH, 8, 2), "OwnConv: it is none of"),
        (Written, "Written: its forward method is its own"),
        (lambda: hooked(""), "GraphSAGE: it has a hook"),
        (lambda: hooked("convs.1.lin_l"), "Linear: it has a hook"),
        (lambda: hooked("convs.0", "register_message_forward_hook"), "SAGEConv: it has a hook"),
        (lambda: hooked("convs.0", "register_full_backward_pre_hook"), "SAGEConv: it has a hook"),
        (lambda: hooked("convs.0.aggr_module"), "MeanAggregation: it has a hook"),
        (lambda: hooked("jk.att"), "Linear: it has a hook"),
        (lambda: replaced(pyg.GraphSAGE, "message", lambda x_j: 2 * x_j), "its message method was replaced"),
        (lambda: replaced(pyg.GCN, "lin", nn.Linear(WIDTH, 8)), "its lin must be linear and have no bias"),
        (lambda: traced(lambda x: x - x.mean(0)), "mean: it is not known to treat each node"),
        (lambda: traced(lambda x: x.softmax(0)), "softmax: its dim must be 1 or -1"),
        (lambda: traced(lambda x: x.relu_() + x), "changes a tensor in place"),
        (lambda: [pyg.SAGEConv(WIDTH, 8), nn.ReLU()], "ReLU: it is none of"),
    ],
)
def test_a_model_that_would_give_another_result_is_refused_with_the_reason(make, reason):
    model = make()
    with pytest.raises(ValueError, match=f"by_blocks cannot run .*{reason}"):
        by_blocks(model)


def test_batch_norm_is_refused_in_training_before_its_statistics_change():
    batch, norm = first(data := untyped()), nn.BatchNorm1d(8)
    convs, in_gin = [pyg.SAGEConv(WIDTH, 8), pyg.SAGEConv(8, 8)], pyg.GIN(WIDTH, 8, 1, norm="batch_norm")
    for fast in by_blocks(in_gin), by_blocks(convs, norm), by_blocks(convs, lambda x: norm(x).relu()):
        norm.train()
        with pytest.raises(ValueError, match="in training it normalises over all nodes"):
            fast(batch)
        norm.eval()
        assert fast.eval()(batch).shape == (5, 8) and not norm.running_mean.any()
    model = pyg.to_hetero(pyg.GraphSAGE(WIDTH, 8, 2, norm="batch_norm"), (data := typed()).metadata())
    with pytest.raises(ValueError, match="in training it normalises over all nodes"):
        by_blocks(model)(first(data))


def test_a_function_between_layers_cannot_hide_one_of_pygs_norms():
    torch.manual_seed(0)
    batch, convs = first(untyped()), [pyg.SAGEConv(WIDTH, 8), pyg.SAGEConv(8, 8)]
    for norm in pyg.LayerNorm(8), pyg.GraphNorm(8), pyg.PairNorm():
        with pytest.raises(ValueError, match=f"cannot run {type(norm).__name__}"):
            by_blocks(convs, lambda x, norm=norm: norm(x).relu())(batch)
        assert norm(torch.randn(4, 8)).shape == (4, 8)
    norm = pyg.LayerNorm(8, mode="node")
    expected = convs[1](norm(convs[0](batch.x, batch.edge_index)).relu(), batch.edge_index)[:5]
    assert_close(by_blocks(convs, lambda x: norm(x).relu())(batch), expected)


class TwoWeights(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = pyg.GraphConv(WIDTH, 8), pyg.GraphConv(8, 8)

    def forward(self, x, edge_index, edge_cost, edge_age):
        return self.conv2(self.conv1(x, edge_index, edge_cost), edge_index, edge_age)


def test_a_typed_argument_is_never_dropped_or_taken_for_another():
    batch = first(data := typed())
    weights = {kind: rows[:, 0] for kind, rows in batch.collect("attr").items()}
    with pytest.raises(ValueError, match="edge_weight would stand for both of its arguments edge_cost and edge_age"):
        by_blocks(pyg.to_hetero(TwoWeights(), data.metadata()))(batch, edge_weight=weights)
    fast = by_blocks([pyg.HeteroConv({RELATIONS[0]: pyg.GraphConv(WIDTH, 8)})])
    with pytest.raises(ValueError, match="x has an entry for 'A', which is none of the batch's types"):
        fast(batch, {"A": batch["a"].x})
    with pytest.raises(ValueError, match="edge_weight has an entry for 'knows'"):
        fast(batch, edge_weight={"knows": weights[RELATIONS[0]]})


def test_wrong_arguments_are_named():
    batch, typed_batch, conv = first(data := untyped()), first(typed()), pyg.SAGEConv(WIDTH, WIDTH)
    fast, beyond = by_blocks(pyg.GraphSAGE(WIDTH, 8, 2)), copy.copy(batch)
    beyond.edge_index = batch.edge_index + 1
    for wrong, message in [
        (lambda: fast(batch.x), "expected a Data or a HeteroData"),
        (lambda: fast(data), "the batch has no seeds"),
        (lambda: fast(beyond), "edge_index does not fit"),
        (lambda: fast(batch, batch.edge_index), "x must have a row for each of the batch's"),
        (lambda: fast(batch, edge_weight=batch.weight), "no layer of the model takes edge_weight"),
        (lambda: fast(typed_batch), "the batch has types"),
        (lambda: by_blocks(pyg.GCN(WIDTH, 8, 2))(batch, edge_weight=data.weight), "edge_weight must have a number"),
        (lambda: by_blocks([pyg.HeteroConv({RELATIONS[1]: conv})])(typed_batch), "no output for the seeds' type a"),
        (lambda: by_blocks([conv, conv], lambda x: x[:1])(batch), "a row for each node"),
        (lambda: by_blocks([conv, conv], [None, None]), "each of the 1 gaps"),
        (lambda: by_blocks(fast.model, torch.relu), "between is for a list"),
        (lambda: by_blocks([]), "at least one layer"),
        (lambda: blocks(first(data, subgraph_type="induced")), "give blocks the number of layers"),
        (lambda: blocks(batch)[0].take(data.weight), "a row for each of the batch's"),
    ]:
        with pytest.raises(ValueError, match=message):
            wrong()


def test_the_steps_between_a_list_of_layers_follow_the_mode_of_the_model_that_has_the_layers():
    batch = first(untyped())
    model = nn.ModuleList([pyg.SAGEConv(batch.x.shape[1], 8), pyg.SAGEConv(8, 2)]).to(batch.x.dtype)
    fast = by_blocks(list(model), between=nn.Dropout(0.5))
    whole = model[1](model[0](batch.x, batch.edge_index), batch.edge_index)[: batch.batch_size]
    model.eval()
    assert_close(fast(batch), whole)
    model.train()
    assert not torch.allclose(fast(batch), whole)


def test_following_the_layers_leaves_a_frozen_batch_norm_frozen():
    batch = first(untyped())
    layers, norm = [pyg.SAGEConv(batch.x.shape[1], 8), pyg.SAGEConv(8, 2)], nn.BatchNorm1d(8).eval()
    model = nn.ModuleList([*layers, norm]).to(batch.x.dtype)
    fast = by_blocks(layers, between=norm)
    model.eval()
    expected = fast(batch)
    model.train()
    norm.eval()
    assert_close(fast(batch), expected)
    assert fast.training and not norm.training


def test_a_dropout_stays_on_in_evaluation_if_the_new_module_was_switched():
    batch, dropout = first(untyped()), nn.Dropout(0.5)
    fast = by_blocks([pyg.SAGEConv(batch.x.shape[1], 8), pyg.SAGEConv(8, 2)], between=dropout).to(batch.x.dtype)
    fast.eval()
    dropout.train()
    assert not torch.allclose(fast(batch), fast(batch))
