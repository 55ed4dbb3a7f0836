-- The files here are written by NumPy and SciPy themselves.
local importing = require("spec.import.support")
local edges, refuses, run = importing.edges, importing.refuses, importing.run

local SCRIPT = [=[
import gzip, pickle, zipfile
pairs = np.array([[0, 1], [0, 3], [2, 0]])
x = np.arange(12).reshape(4, 3)
for kind in ["<i8", ">i4", "<u2", ">u8", "<f8"]:
    for order in "CF":
        np.save(f"tall{kind[1:]}{order}", np.array(pairs, kind, order=order))
        np.save(f"wide{kind[1:]}{order}", np.array(pairs.T, kind, order=order))
        np.save(f"x{kind[1:]}{order}", np.array(x, kind, order=order))
np.save("halves", pairs + 0.5)
np.save("three", np.c_[pairs, [7, 8, 9]])
np.save("objects", np.array([{}, []], dtype=object))
np.save("y", np.array([[1], [np.nan], [0], [2]], "f4"))
np.savez("plain", edges=pairs, x=x)
np.savez_compressed("packed", edges=pairs, x=x)
matrix = sp.coo_matrix(([5.0, 6.0, 7.0], pairs.T), shape=(4, 4))
for form in ["csr", "csc", "coo", "dia"]:
    sp.save_npz(form, matrix.asformat(form))
csr = matrix.tocsr()
parts = {"adj_data": csr.data, "adj_indices": csr.indices, "adj_indptr": csr.indptr, "adj_shape": csr.shape}
np.savez("parts", **parts)
np.savez("outside", **{**parts, "adj_indices": [1, 9, 0]})
np.savez("falling", **{**parts, "adj_indptr": [0, 3, 1, 3, 3]})
with zipfile.ZipFile("all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
    archive.writestr("graph/edges.csv.gz", gzip.compress(b"0,1\n0,3\n2,0\n"))
    archive.write("xi8C.npy", "graph/x.npy")
with zipfile.ZipFile("one.zip", "w") as archive:
    archive.writestr("e.txt", "0 1\n0 3\n2 0\n")
    archive.writestr("__MACOSX/._e.txt", "junk")
with zipfile.ZipFile("model.pt", "w") as archive:
    archive.writestr("model/data.pkl", pickle.dumps(pairs))
for protocol in [0, 2, 5]:
    with open(f"{protocol}.pkl", "wb") as file:
        pickle.dump(pairs, file, protocol)
whole = open("one.zip", "rb").read()
open("cut.zip", "wb").write(whole[:-30])
open("flipped.zip", "wb").write(whole.replace(b"0 3", b"0 2"))
open("cut.npy", "wb").write(open("talli8C.npy", "rb").read()[:-1])
]=]

local EDGES, X = "0>1 0>3 2>0", { { 0, 1, 2 }, { 3, 4, 5 }, { 6, 7, 8 }, { 9, 10, 11 } }
local written

local function with_files(name, body)
  it(name, function()
    written = written or importing.written_by_python(SCRIPT, pending)
    return written and body(written)
  end)
end

describe("arrays", function()
  with_files("give edges and features in any shape, order, endianness and type", function(folder)
    for kind in ("i8C i8F i4C i4F u2C u2F u8C u8F f8C f8F"):gmatch("%S+") do
      for _, form in ipairs({ "tall", "wide" }) do
        local data = run(("--edges $%s%s.npy --node x=$x%s.npy"):format(form, kind, kind), folder)
        assert.same({ EDGES, X }, { edges(data), data.node.x:totable() })
      end
    end
  end)

  with_files("give the columns that a selector names, and labels with -1 for NaN", function(folder)
    local data = run("--edges $three.npy@1,0 --edge w=$three.npy@-1 --node x=$xi4F.npy@1.. --node y=$y.npy", folder)
    assert.same({ "1>0 3>0 0>2", { 7, 8, 9 } }, { edges(data), data.edge.w:totable() })
    assert.same({ { 10, 11 }, { 1, -1, 0, 2 } }, { data.node.x:totable()[4], data.node.y:totable() })
  end)

  with_files("are read from .npz and zip files", function(folder)
    for _, line in ipairs({
      "--edges $plain.npz:edges --node x=$plain.npz:x",
      "--edges $packed.npz:edges.npy --node x=$packed.npz:x",
      "--edges $all.zip:graph/edges.csv.gz@0,1 --node x=$all.zip:graph/x.npy",
      "--edges $one.zip --node x=$plain.npz:x",
    }) do
      local data = run(line, folder)
      assert.same({ EDGES, X }, { edges(data), data.node.x:totable() })
    end
    refuses("--edges $plain.npz", folder, "name one of its members", "edges.npy, x.npy")
    refuses("--edges $plain.npz:edge", folder, "no such member", "edges.npy")
  end)

  with_files("may be sparse: the entry i, j is the edge i -> j, or node i's feature j", function(folder)
    for name, expected in pairs({
      ["csr.npz"] = { EDGES, { 5, 6, 7 } },
      ["coo.npz"] = { EDGES, { 5, 6, 7 } },
      ["parts.npz:adj"] = { EDGES, { 5, 6, 7 } },
      ["csc.npz"] = { "2>0 0>1 0>3", { 7, 5, 6 } },
    }) do
      local data = run(("--edges $F --edge w=$F --node x=$F"):gsub("F", name), folder)
      assert.same(expected, { edges(data), data.edge.w:totable() })
      assert.same({ { 0, 5, 0, 6 }, { 0, 0, 0, 0 }, { 7, 0, 0, 0 }, { 0, 0, 0, 0 } }, data.node.x:totable())
    end
  end)

  with_files("are refused with the cause when they are damaged, pickled or no edges", function(folder)
    for name, message in pairs({
      ["halves.npy"] = "0.5 is no id",
      ["three.npy"] = "2 x E or E x 2",
      ["objects.npy"] = "numpy.save",
      ["0.pkl"] = "pickle, which is never loaded",
      ["2.pkl"] = "pickle, which is never loaded",
      ["5.pkl"] = "pickle, which is never loaded",
      ["model.pt"] = "PyTorch file",
      ["dia.npz"] = "tocsr",
      ["outside.npz:adj"] = "the index 9 lies outside its shape",
      ["falling.npz:adj"] = "its indptr does not fit",
      ["cut.zip"] = "damaged or cut short",
      ["flipped.zip"] = "damaged",
      ["cut.npy"] = "cut short",
    }) do
      refuses("--edges $" .. name, folder, name, message)
    end
  end)
end)
