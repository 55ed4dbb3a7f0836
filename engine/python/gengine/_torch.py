"""What the adapters share: a batch's ids as PyTorch wants them, and the arguments of its DataLoader."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from ._batch import Batch, Block, Key, Parts
from ._bridge import Config, Loans, Stats, call, layers
from ._dataset import Dataset
from ._loader import Loader
from ._native import Array

_COLUMN_TYPES = {
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
}
_MOST_DIMENSIONS = 8

# The config key of each argument that every adapter takes.
_KEYS = {
    **{name: name for name in ("batch_size", "shuffle", "drop_last", "pin_memory", "rank", "world", "seed", "cache")},
    "num_workers": "threads",
}
# They tune worker processes, and there are none.
_UNUSED = {"persistent_workers", "multiprocessing_context"}
_ONLY_DEFAULTS = {"sampler": None, "batch_sampler": None, "collate_fn": None, "worker_init_fn": None, "timeout": 0}


def tensor(array: Array) -> Tensor:
    return from_dlpack(array)


def wide(parts: Parts, *keys: Key) -> Tensor:
    """An i32 part as int64."""
    array = parts.ask("part", *keys)
    return tensor(parts.ask("wide_part", *keys)) if array.device == "cpu" else tensor(array).long()


def edge_index_by_torch(indptr: Tensor, indices: Tensor) -> Tensor:
    # With the size given, a GPU does not have to report it.
    targets = torch.repeat_interleave(indptr.diff().long(), output_size=len(indices))
    return torch.stack([indices.long(), targets])


def edge_index(block: Block) -> Tensor:
    if block._parts.ask("part", "nodes").device == "cpu":
        return tensor(block._parts.ask("edge_index", block._number))
    return edge_index_by_torch(block.indptr, block.indices)


def is_column(name: str, value: Any) -> bool:
    """Whether the engine can gather these rows. Gradients would not pass through it."""
    return (
        isinstance(value, Tensor)
        and value.layout == torch.strided
        and value.dtype in _COLUMN_TYPES
        and 1 <= value.ndim <= _MOST_DIMENSIONS
        and not value.requires_grad
        and call("is_column_name", name)
    )


def dataset(graph: Mapping[str, Any], node: Mapping[str, Any], edge: Mapping[str, Any]) -> Dataset:
    parts = {"graph": call("library", "graph", graph), "node": node, "edge": edge}
    return Dataset._wrap(call("verbatim_dataset", parts), Loans(node, edge))


def device_name(device: Any) -> str:
    if device == "auto":
        return "auto"
    chosen = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if chosen.type == "cuda" and chosen.index is None and torch.cuda.is_available():
        return f"cuda:{torch.cuda.current_device()}"
    return "cpu" if chosen.type == "cpu" else str(chosen)


def current_gpu() -> int:
    return torch.cuda.current_device() if torch.cuda.is_available() else 0


def within_reach(ids: Any, device: Any) -> Any:
    """The engine reads ids on the host, or on the device that it works on."""
    return ids.to(device) if isinstance(ids, Tensor) and ids.is_cuda else ids


def draw_seed(generator: torch.Generator | None = None) -> int:
    return int(torch.randint(2**53, (), generator=generator, device=generator.device if generator else "cpu"))


def refuse(owner: str, arguments: dict[str, Any], defaults: Mapping[str, Any]) -> None:
    """Removes the arguments that are only supported with these values."""
    for name, default in defaults.items():
        value = arguments.pop(name, default)
        if value is not default and (isinstance(value, Tensor) or getattr(value, "value", value) != default):
            raise ValueError(f"{owner} does not support {name}: leave it out, or at {default!r}")


def _marks(sources: Mapping[Any, Any]) -> dict[Any, tuple[int, int]]:
    """PyTorch counts the writes to a tensor, unless it was made in inference mode."""
    return {
        name: (id(value), value._version if isinstance(value, Tensor) and not value.is_inference() else 0)
        for name, value in sources.items()
    }


class Adapter:
    """Another library's loader over a gengine.Loader."""

    _seed: int | None = None

    def _open(
        self,
        data: Dataset,
        given: Mapping[str, Any],
        defaults: Mapping[str, Any],
        fixed: Mapping[str, Any],
        arguments: dict[str, Any],
    ) -> None:
        """The config is laid over that library's `defaults`, and under the caller's `arguments` and `fixed`."""
        config: Config = arguments.pop("config", None)
        generator, device = arguments.pop("generator", None), arguments.pop("device", None)
        chosen: dict[str, Any] = {"prefetch": {"depth": arguments.pop("prefetch_factor", None)}}
        chosen |= {key: arguments.pop(name, None) for name, key in _KEYS.items()}
        chosen |= {"threads": chosen["threads"] or None, "device": None if device is None else device_name(device)}
        chosen |= {name: bool(chosen[name]) for name in ("shuffle", "drop_last") if type(chosen[name]) is int}
        if (chosen["rank"] is None) != (chosen["world"] is None):
            raise ValueError("rank and world go together: give both, or neither")
        usual = {"batch_size": 1, "shuffle": False, "device": "cpu", "world": 1}
        self._layers = [usual, defaults, *layers(config), chosen, fixed]
        self._data, self._given = data, given
        # Ranks that divide an epoch must shuffle alike, whatever their generators hold.
        divided = self._setting("loader", "world") != 1
        self._draws_seed = not divided and self._setting("seed") != self._setting("seed", below={"seed": 1})
        self._start(self._seed if self._seed is not None or not self._draws_seed else draw_seed(generator))
        # Holding the values keeps their ids from being used again.
        self._watched = self._sources()
        self._marks = _marks(self._watched)

    def _sources(self) -> dict[Any, Any]:
        """What the caller may replace or write to between epochs, as the original loader allows."""
        raise NotImplementedError

    def _reopen(self) -> None:
        raise NotImplementedError

    def _follow_changes(self) -> None:
        if _marks(self._sources()) != self._marks:
            old = self._loader
            self._reopen()
            self._loader.set_epoch(old._next_epoch - 1)
            if old._chosen_by == "state":
                self._loader.load_state_dict(old.state_dict())
            old.close()

    def _check_arguments(self, arguments: dict[str, Any], only_defaults: Mapping[str, Any]) -> None:
        owner = f"{type(self).__module__}.{type(self).__name__}"
        refuse(owner, arguments, {**_ONLY_DEFAULTS, **only_defaults})
        for name in arguments.keys() - {*_KEYS, *_UNUSED, "config", "device", "generator", "prefetch_factor"}:
            raise ValueError(f"{owner} does not support {name}")

    def _setting(self, *keys: str, below: Mapping[str, Any] | None = None) -> Any:
        return call("field", call("config", [below or {}, *self._layers]), *keys)

    def _start(self, seed: int | None) -> None:
        self._loader = Loader(self._data, self._layers, convert=tensor, seed=seed, **self._given)
        self._seed = seed
        self.batch_size: int = self._setting("loader", "batch_size")
        self.drop_last: bool = self._setting("loader", "drop_last")

    def _convert(self, batch: Batch) -> Any:
        raise NotImplementedError

    def __iter__(self) -> Iterator[Any]:
        self._follow_changes()
        return map(self._convert, self._loader)

    @property
    def dataset(self) -> range:
        """The positions of the seeds or pairs, for `len(loader.dataset)`."""
        return range(call("input_count", self._loader._handle))

    def __len__(self) -> int:
        return len(self._loader)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next iteration, counted from 0."""
        self._loader.set_epoch(epoch)

    def stats(self, span: str = "epoch") -> Stats:
        """Counts and times of the batches consumed in the latest epoch, or with "total" in all."""
        return self._loader.stats(span)

    def state_dict(self) -> dict[str, Any]:
        """Where the loader is, as plain data. It includes a seed that came from torch's generator."""
        return self._loader.state_dict() | ({"drawn_seed": self._seed} if self._draws_seed else {})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next iteration give the batches that were not yet consumed when `state` was taken."""
        self._follow_changes()
        state, before = dict(state), (self._loader, self._seed)
        seed = state.pop("drawn_seed", self._seed)
        try:
            if self._draws_seed and seed != self._seed:
                self._start(seed)
            self._loader.load_state_dict(state)
        except BaseException:
            self._loader, self._seed = before
            raise

    def close(self) -> None:
        """Ends the threads now, rather than with the last reference."""
        self._loader.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}: {self._loader!r}"
