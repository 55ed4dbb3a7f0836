-- Random graphs and tables, written in a random form, come back as they were. A failure names its seed.
local ge = require("gengine")
local importing = require("spec.import.support")
local support = require("spec.support.helpers")
local random = math.random

local function one_of(...)
  return (select(random(select("#", ...)), ...))
end

local function for_seeds(count, body)
  for seed = 1, count do
    math.randomseed(seed)
    local ok, problem = pcall(body)
    assert(ok, ("seed %d: %s"):format(seed, ok or tostring(problem.message or problem)))
  end
end

local function random_ids(count)
  local kind, ids = one_of("dense", "gaps", "wide", "text"), {}
  for i = 1, count do
    local number = kind == "gaps" and 7 * i - random(6) or kind == "wide" and (i - 3) * 2 ^ 40 + random(1e9) or i - 1
    ids[i] = kind == "text" and one_of("n", "é ", 'a"', "x,", "y;") .. i or ("%.0f"):format(number)
  end
  return ids
end

-- A header and rows of strings as a file.
local function random_text(rows)
  local separator, line_end = one_of(",", ";", "\t", " "), one_of("\n", "\r\n", "\r")
  local decimal, padding = separator == ";" and one_of(".", ",") or ".", one_of("", "", " ")
  local quote_all, lines = random(4) == 1, {}
  for _, row in ipairs(rows) do
    local fields = {}
    for i, field in ipairs(row) do
      field = field:gsub("%.", decimal)
      local quoted = quote_all or field:find(separator == " " and '[" ,;]' or '["' .. separator .. "]")
      fields[i] = quoted and '"' .. field:gsub('"', '""') .. '"' or field
    end
    lines[#lines + 1] = table.concat(fields, separator .. padding)
    lines[#lines + 1] = random(50) == 1 and one_of("", "# a remark", "% another") or nil
  end
  local text = table.concat(lines, line_end) .. one_of("", line_end)
  return one_of(text, text, "\239\187\191" .. text, importing.utf16(text, random(2) == 1))
end

local function shuffled(list)
  for i = #list, 2, -1 do
    local other = random(i)
    list[i], list[other] = list[other], list[i]
  end
  return list
end

-- The options for shaping, done plainly. An edge is {source, target, data}.
local function shaped(edges, options, node_count)
  local kept, seen = {}, {}
  for _, edge in ipairs(edges) do
    edge = options:find("reverse") and { edge[2], edge[1], edge[3] } or edge
    local key = edge[1] .. ">" .. edge[2]
    if not (options:find("drop") and edge[1] == edge[2] or options:find("dedup") and seen[key]) then
      kept[#kept + 1], seen[key] = edge, true
    end
  end
  for i = 1, options:find("undirected") and #kept or 0 do
    local edge = kept[i]
    kept[#kept + 1] = not seen[edge[2] .. ">" .. edge[1]] and { edge[2], edge[1], edge[3] } or nil
  end
  for node = 0, options:find("add") and node_count - 1 or -1 do
    kept[#kept + 1] = not seen[node .. ">" .. node] and { node, node, 1 } or nil
  end
  return kept
end

describe("a round trip", function()
  it("through text keeps the edges, their data, and the rows of a node table and of JSON", function()
    for_seeds(25, function()
      local ids = random_ids(random(2, 60))
      local edges, arrows, weights, times = { { "src", "dst", "w", "t" } }, {}, {}, {}
      for i = 1, one_of(1, 5, 100, 1500) do
        local from, to = ids[random(#ids)], ids[random(#ids)]
        arrows[i], weights[i], times[i] = from .. ">" .. to, random(-8000, 8000) / 16, random(2 ^ 50)
        edges[i + 1] = { from, to, one_of("%.4f", "%.8e"):format(weights[i]), ("%.0f"):format(times[i]) }
      end
      local nodes, lists, expected = {}, {}, {}
      for i, id in ipairs(shuffled(ids)) do
        local a, b, class, feature = random(99), random(999) / 4, one_of("red", "dark blue", "vért"), random(2, 9)
        nodes[i], expected[id] = { id, tostring(a), ("%.2f"):format(b), class }, { { a, b }, class, feature }
        lists[i] = ('"%s":%s[%d]'):format(id:gsub('"', '\\"'), one_of("", " ", "\n"), feature)
      end
      table.insert(nodes, 1, { "id", "a", "b", "class" })
      local data = importing.run(
        "--edges $e --edge w=$e@w --edge t=$e@t --node x=$n@1..2 --node y=$n@class --node bag=$j --memory 1M",
        { e = random_text(edges), n = random_text(nodes), j = "{" .. table.concat(lists, ",") .. "}" }
      )
      assert.same({ table.concat(arrows, " "), #ids }, { importing.edges(data), data.graph.node_count })
      assert.same({ weights, times }, { data.edge.w:totable(), data.edge.t:totable() })
      local x, bag = data.node.x:totable(), data.node.bag
      for id, row in pairs(expected) do
        local node = data:find_nodes(tonumber(id) or id)
        local active = bag:slice(node, node + 1):reshape({ bag.shape[2] }):nonzero():totable()
        assert.same(row, { x[node + 1], data:class_names(data.node.y[node]), unpack(active) })
      end
    end)
  end)

  it("through text keeps every bit of a double, and through .npy every bit of any type", function()
    for_seeds(10, function()
      local values, lines = {}, {}
      for i = 1, 300 do
        values[i] = (random() - 0.5) * 10 ^ one_of(random(-300, 300), random(-5, 5))
        values[i] = tonumber(("%." .. random(17) .. "g"):format(values[i]))
        lines[i] = ("%.17g"):format(values[i]):gsub("^[-%d]+$", "%0.0")
      end
      local array = support.noise(one_of("u8", "i16", "i64", "f16", "f32", "f64", "bool"), { 300, random(200) })
      local files = { e = "0 1\n", v = table.concat(lines, "\n"), ["a.npy"] = array }
      local data = importing.run("--edges $e --node v=$v --dtype v=f64 --node a=$a.npy --memory 1M", files)
      assert.same(values, data.node.v:totable())
      assert.is_true(support.bytes(array) == support.bytes(data.node.a))
    end)
  end)

  it("with any shaping gives the graph of a plain loop, in memory and out of core #slow", function()
    for_seeds(8, function()
      local node_count, edges, lines = one_of(30, 700, 5000), {}, {}
      for i = 1, 40000 do
        edges[i] = { math.floor(random() ^ 2 * node_count), math.floor(random() ^ 6 * node_count), i }
        lines[i] = table.concat(edges[i], " ")
      end
      local flags = { one_of("", "--reverse"), one_of("", "--dedup"), one_of("", "--undirected") }
      local options = table.concat(flags, " ") .. " --self-loops " .. one_of("add", "drop", "keep")
      local src, dst, numbers = {}, {}, {}
      for i, edge in ipairs(shaped(edges, options, node_count)) do
        src[i], dst[i], numbers[i] = unpack(edge)
      end
      local graph = ge.graph({ src = src, dst = dst, node_count = node_count })
      local folder = importing.folder({ e = table.concat(lines, "\n") })
      for memory, spills in pairs({ ["1M"] = true, ["1G"] = false }) do
        local line = ("--edges $e --edge n=$e@2 --nodes %d --memory %s %s"):format(node_count, memory, options)
        local data, report = importing.run(line, folder)
        assert.equal(spills, report:find("out of core") ~= nil)
        for _, part in ipairs({ "indptr", "indices", "edge_ids" }) do
          assert.is_true(data.graph[part]:equal(graph[part]), part)
        end
        assert.is_true(data.edge.n:equal(ge.array("i64", numbers)))
      end
    end)
  end)

  it("gives back only the whole huge pages at the start of a run #plain", function()
    local run = ge.zeros("u8", { 5 * 2 ^ 20 }):eq(0):astype("u8")
    require("gengine.import.work").C.shed_pages(run:slice(0, 3 * 2 ^ 20))
    assert.same({ 0, 3 * 2 ^ 20 }, { run:slice(0, 2 ^ 21):sum(), run:sum() })
  end)

  it("of several windows is whole, though its sorted runs give their pages back on the way #slow #plain", function()
    local count, folder = 5e6, importing.folder({})
    local ends = ge.zeros("i32", { 2 * count })
    local ids = ends:view()
    math.randomseed(1)
    for i = 0, #ids - 1 do
      ids[i] = random(0, 49999)
    end
    ends:reshape({ 2, count }):save(folder .. "/e.npy")
    local graph = ge.graph({ src = ends:slice(0, count), dst = ends:slice(count, 2 * count) })
    local data, report = importing.run("--edges $e.npy --memory 1G", folder)
    assert.is_nil(report:find("out of core"))
    for _, part in ipairs({ "indptr", "indices", "edge_ids" }) do
      assert.is_true(data.graph[part]:equal(graph[part]), part)
    end
  end)
end)
