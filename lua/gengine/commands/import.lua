local common = require("gengine.commands.common")
local dataset = require("gengine.dataset")
local errors = require("gengine.errors")
local graph = require("gengine.graph")
local make = require("gengine.array.make")
local options = require("gengine.config.options")
local store = require("gengine.dataset.store")

---Without --nodes or a node column, the largest id sets the node count, within this many nodes an edge.
local MOST_NODES_AN_EDGE, NODES_ALWAYS_ALLOWED = 100, 1e7

---@param assignments string[]
---@param group string
---@return table<string, string> paths
local function read_assignments(assignments, group)
  local paths = {}
  for _, assignment in ipairs(assignments) do
    local name, path = assignment:match("^(.-)=(.+)$")
    if not name then
      errors.fail("--%s expected NAME=FILE, got %s", group, errors.show(assignment))
    elseif paths[name] then
      errors.fail("--%s gives %s twice", group, name)
    end
    store.check_name(name, group)
    paths[name] = path
  end
  return paths
end

---@param edges ge.Array
---@return ge.Array src
---@return ge.Array dst
local function split_edges(edges)
  local shape = edges.shape
  if #shape ~= 2 or (shape[1] ~= 2 and shape[2] ~= 2) or not edges.dtype:match("^[iu]") then
    errors.fail("expected integers of the shape 2 x E or E x 2, got %s", make.label(edges))
  elseif shape[1] == 2 then
    if shape[2] == 2 then
      errors.notice("the edges are 2 x 2, and are read as a row of sources and a row of targets")
    end
    return edges[0], edges[1]
  end
  local sources, targets = make.zeros("i64", #edges), make.zeros("i64", #edges)
  local ends, src, dst = edges:view(), sources:view(), targets:view()
  for edge = 0, #src - 1 do
    src[edge], dst[edge] = ends[2 * edge], ends[2 * edge + 1]
  end
  return sources, targets
end

---@param path string
---@param node_count integer?
---@return ge.Graph
local function read_graph(path, node_count)
  local edges = make.load(path)
  return errors.within(path, function()
    local src, dst = split_edges(edges)
    local largest = not node_count and #src > 0 and edges:max() or 0
    if largest > math.max(MOST_NODES_AN_EDGE * #src, NODES_ALWAYS_ALLOWED) then
      errors.fail(
        "its largest id is %d, with only %d edges: if that is right, give the count with --nodes",
        largest,
        #src
      )
    end
    return graph.new({ src = src, dst = dst, node_count = node_count })
  end)
end

---@type ge.Command
return {
  summary = "Make a data set from .npy files.",

  define = function(parser)
    parser:argument("out", "The folder to write."):argname("OUT")
    parser:option("--edges", "Sources and targets, 2 x E or E x 2."):argname("FILE"):count(1)
    parser
      :option("--node", "A column with a row for each node: x for features, y for labels.")
      :argname("NAME=FILE")
      :count("*")
    parser:option("--edge", "A column with a row for each edge."):argname("NAME=FILE"):count("*")
    parser:option("--split", "Node ids or a bool mask: train, valid, test."):argname("NAME=FILE"):count("*")
    parser
      :option("--nodes", "The node count; by default the rows of the node columns.", nil, common.number)
      :argname("N")
    common.define_force(parser)
  end,

  run = function(arguments)
    store.check_target(arguments.out, arguments.force)
    local parts = { origin = { edges = arguments.edges } }
    for _, group in ipairs({ "node", "edge", "split" }) do
      parts[group] = read_assignments(arguments[group], group)
      parts.origin[group] = next(parts[group]) and parts[group] or nil
    end
    local first_column = parts.node.x or parts.node[errors.sorted_keys(parts.node)[1]]
    local node_count = arguments.nodes
      and options.check(options.integer(nil, 0, 2 ^ 31 - 1), arguments.nodes, "--nodes")
    parts.graph = read_graph(arguments.edges, node_count or first_column and #make.load(first_column))
    local data = dataset.new(parts)
    data:save(arguments.out, { force = arguments.force })
    print(("wrote %s\n%s"):format(arguments.out, data))
  end,
}
