-- Edge splits: named pairs of nodes. Those of every split but "train" are held out, and so absent from the graph.
local core = require("gengine.core")
local errors = require("gengine.errors")
local ffi = require("ffi")
local make = require("gengine.array.make")
local new_random = require("gengine.random")
local place = require("gengine.array.place")

local edge_split = {}

---A private, read-only copy of pairs, as i32[n, 2].
---@param given any
---@param node_count integer
---@return ge.Array
function edge_split.pairs(given, node_count)
  local pairs = type(given) == "table" and make.array("i64", given) or place.on_host(make.expect(given, "the pairs"))
  if #pairs > 0 and (#pairs.shape ~= 2 or pairs.shape[2] ~= 2 or pairs.dtype == "bool") then
    errors.fail("expected pairs of nodes, of shape [n, 2], got %s", make.label(pairs))
  end
  return make.ids(pairs:reshape({ 2 * #pairs }), node_count, "node"):reshape({ #pairs, 2 })
end

---@param graph ge.Graph
---@return fun(from: integer, to: integer): boolean
function edge_split.edge_test(graph)
  local starts, sources = core.graph_csr(graph)
  local indptr, indices = starts:view(), sources:view()
  return function(from, to)
    for edge = indptr[to], indptr[to + 1] - 1 do
      if indices[edge] == from then
        return true
      end
    end
    return false
  end
end

---@param name string
---@param given any
---@param graph ge.Graph
---@return ge.Array pairs
function edge_split.read(name, given, graph)
  local pairs = errors.within("edge split " .. tostring(name), edge_split.pairs, given, graph.node_count)
  local ends, is_edge, reversed = pairs:view(), edge_split.edge_test(graph), 0
  for at = 0, name == "train" and -1 or #ends - 1, 2 do
    if is_edge(ends[at], ends[at + 1]) then
      local text = "edge split %s holds %d -> %d, which a model would see in the graph: use data:split_edges"
      errors.fail(text, name, ends[at], ends[at + 1])
    end
    reversed = reversed + (is_edge(ends[at + 1], ends[at]) and 1 or 0)
  end
  if reversed > 0 then
    errors.notice(
      "edge split %s: the graph has the reverse of %d of its pairs, which gives them away if links have no direction",
      name,
      reversed
    )
  end
  return pairs
end

---@param splits table<string, ge.Array>
function edge_split.warn_of_overlaps(splits)
  local names, owners = errors.sorted_keys(splits), {}
  -- Training pairs come last and are only looked up, since there may be very many.
  table.sort(names, function(a, b)
    return b == "train" and a ~= b or a ~= "train" and a < b
  end)
  for _, name in ipairs(names[2] and names or {}) do
    local ends = splits[name]:view()
    for at = 0, #ends - 1, 2 do
      local low, high = math.min(ends[at], ends[at + 1]), math.max(ends[at], ends[at + 1])
      local owner = owners[low] and owners[low][high]
      if owner and owner ~= name then
        errors.notice("edge splits %s and %s overlap", owner, name)
      elseif name ~= "train" then
        owners[low] = owners[low] or {}
        owners[low][high] = name
      end
    end
  end
end

---Edges between the same two nodes, either way round, form a link. Loops form none.
---@param graph ge.Graph
---@param ends ge.View
---@return ge.View link_of For each edge, the lowest id among those of its link, or -1.
---@return integer count
local function find_links(graph, ends)
  local keys, link_of, count = make.zeros("i64", graph.edge_count), make.zeros("i64", graph.edge_count):view(), 0
  local key, nodes = keys:view({ raw = true }), ffi.new("int64_t", graph.node_count) --[[@as integer]]
  for edge = 0, graph.edge_count - 1 do
    key[edge] = nodes * math.min(ends[2 * edge], ends[2 * edge + 1]) + math.max(ends[2 * edge], ends[2 * edge + 1])
  end
  local sorted, first = keys:argsort():view(), nil
  for i = 0, graph.edge_count - 1 do
    local edge = sorted[i]
    local is_loop = ends[2 * edge] == ends[2 * edge + 1]
    if not is_loop and (not first or key[edge] ~= key[first]) then
      first, count = edge, count + 1
    end
    link_of[edge] = is_loop and -1 or first
  end
  return link_of, count
end

---Takes shares of a graph's links at random, each with all its edges.
---@param graph ge.Graph
---@param shares table<string, number>
---@param seed integer
---@return table<string, ge.Array> held_out A pair for each link.
---@return ge.Array kept The ids of the other edges.
function edge_split.hold_out(graph, shares, seed)
  local all = core.graph_pairs(graph)
  local link_of, left = find_links(graph, all:view())
  local names, wanted, room = errors.sorted_keys(shares), {}, left
  for i, name in ipairs(names) do
    wanted[i] = math.min(math.floor(shares[name] * left + 0.5), room)
    room = room - wanted[i]
  end
  local fates, random = make.zeros("i32", graph.edge_count), new_random(seed, "generator", 1)
  local fate, leads = fates:view(), make.zeros("i32", graph.edge_count)
  local lead = leads:view()
  for edge = 0, graph.edge_count - 1 do
    if link_of[edge] == edge then
      local ticket, split = random:below(left), 1
      while wanted[split] and ticket >= wanted[split] do
        ticket, split = ticket - wanted[split], split + 1
      end
      if wanted[split] then
        wanted[split], fate[edge], lead[edge] = wanted[split] - 1, split, split
      end
      left = left - 1
    elseif link_of[edge] >= 0 then
      fate[edge] = fate[link_of[edge]]
    end
  end
  local held_out = {}
  for i, name in ipairs(names) do
    held_out[name] = core.freeze(all:take(leads:eq(i):nonzero()))
  end
  return held_out, fates:eq(0):nonzero()
end

return edge_split
