"""Arrays between the engine and other libraries."""

import gc
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from support import ROOT, run

import gengine

TYPES = ["uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64", "bool"]


def holding(rows):
    return gengine.Dataset(src=[0], dst=[0], node_count=len(rows), node={"x": rows})


def gathered(rows, ids):
    return next(iter(gengine.Loader(holding(rows), seeds=ids, fanouts=[0], shuffle=False, device="cpu"))).node["x"]


@pytest.mark.parametrize("name", TYPES)
def test_every_type_crosses_both_ways_without_a_copy(name):
    rows = (torch.arange(12).view(4, 3) % 5).to(getattr(torch, name)).share_memory_()  # so that it cannot move
    back = torch.from_dlpack(holding(rows).node["x"])
    assert (back.data_ptr(), back.dtype) == (rows.data_ptr(), rows.dtype)
    assert torch.equal(torch.from_dlpack(gathered(rows, [3, 0])), rows[[3, 0]])


def test_numpy_and_torch_see_the_same_memory_of_a_batch():
    array = gathered(np.ones((4, 3), np.float32), [1, 2])
    torch.from_dlpack(array).mul_(7)
    assert np.asarray(array).tolist() == [[7] * 3] * 2
    assert (array.shape, array.dtype, array.device, len(array)) == ((2, 3), "f32", "cpu", 2)


BASE = np.arange(60, dtype=np.float32).reshape(5, 4, 3)
FROZEN = BASE.copy()
FROZEN.flags.writeable = False
ODD = {
    "transposed": BASE.T,
    "column-major": np.asfortranarray(BASE),
    "every other row": BASE[::2],
    "reversed": BASE[::-1, :, ::-1],
    "broadcast": np.broadcast_to(BASE[:1], BASE.shape),
    "big-endian": BASE.astype(">f4"),
    "read-only": FROZEN,
    "unaligned": np.frombuffer(bytearray(b"\0" + BASE.tobytes()), np.float32, offset=1),
    "a field of a record": np.array([(1, 2.5), (3, 4.5), (5, 6.5)], "i1,f4")["f1"],
    "no columns": BASE[:, :0],
    "torch, sliced": torch.from_numpy(BASE)[1:, 1:3],
    "torch, expanded": torch.arange(3.0).expand(4, 3),
    "torch, with a gradient": torch.from_numpy(BASE).clone().requires_grad_(),
    "torch, lazily negated": torch.complex(torch.ones(4), torch.arange(4.0)).conj().imag,
}


@pytest.mark.parametrize("name", ODD)
def test_any_layout_is_read_rightly(name):
    assert np.asarray(gathered(ODD[name], [2, 0])).tolist() == [ODD[name][2].tolist(), ODD[name][0].tolist()]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.ones(3, np.uint32), "uint32 is not supported"),
        (torch.ones(3, dtype=torch.complex64), "complex64 is not supported"),
        (np.array(["a", "b"]), "cannot read this ndarray of <U1"),
        (np.array([None, 1]), "cannot read this ndarray of object"),
        (np.ma.array([1, 2], mask=[0, 1]), "masked"),
        (torch.eye(3).to_sparse(), "cannot read this Tensor"),
        (torch.ones(3, device="meta"), "cannot read this Tensor"),
        (np.ones((2,) * 9), "1 to 8 dimensions"),
    ],
)
def test_what_the_engine_cannot_hold_is_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        holding(rows)


def test_writing_to_a_mapped_column_changes_neither_its_file_nor_its_batches(tmp_path):
    holding(BASE).save(tmp_path / "data")
    data = gengine.Dataset(tmp_path / "data")
    torch.from_dlpack(data.node["x"]).zero_()
    torch.from_dlpack(data.indices).fill_(99)
    assert np.array_equal(np.load(tmp_path / "data/node/x.npy"), BASE)
    batch = next(iter(gengine.Loader(data, seeds=[0], fanouts=[-1], device="cpu")))
    assert np.array_equal(batch.node["x"], BASE[:1])


def test_a_borrowed_tensor_lives_as_long_as_its_users_and_no_longer():
    rows = BASE.copy()
    alive, loader = weakref.ref(rows), gengine.Loader(holding(rows), seeds=[4], device="cpu")
    del rows
    gc.collect()
    assert np.array_equal(next(iter(loader)).node["x"], BASE[4:])
    del loader
    assert alive() is None


def test_a_column_that_torch_has_moved_is_an_error_and_is_never_read():
    rows = torch.rand(9, 3)
    data = holding(rows)
    loader = gengine.Loader(data, seeds=range(9), batch_size=1, prefetch={"node": []})
    batches = iter(loader)
    batch = next(batches)
    taken = data.node["x"]
    rows.share_memory_()
    assert taken.data_ptr() == rows.data_ptr()
    for use in (lambda: batch.node["x"], lambda: next(batches), lambda: iter(loader), lambda: data.node):
        with pytest.raises(ValueError, match="moved the memory of column x"):
            use()
    assert torch.equal(torch.from_dlpack(gathered(rows, [4])), rows[4:5])


def test_a_capsule_is_versioned_only_for_a_consumer_that_asks():
    array = gathered(BASE, [0])
    assert '"dltensor"' in repr(array.__dlpack__())
    assert '"dltensor_versioned"' in repr(array.__dlpack__(max_version=(1, 0)))
    assert torch.from_dlpack(array.__dlpack__(copy=True)).data_ptr() != torch.from_dlpack(array).data_ptr()
    with pytest.raises(BufferError, match="another device"):
        array.__dlpack__(dl_device=(2, 0))
    with pytest.raises(BufferError, match="read-only"):
        holding(BASE).indices.__dlpack__(copy=False)


def test_our_declarations_match_the_header_of_dlpack():
    include = Path(sys.prefix) / "include"
    if "DLManagedTensorVersioned" not in "".join(path.read_text() for path in include.glob("dlpack/dlpack.h")):
        pytest.skip("the environment has no header of DLPack 1.x")
    run("gcc", "-fsyntax-only", "-xc", f"-I{ROOT}", f"-idirafter{include}", ROOT / "spec/python/dlpack_layout.h")
