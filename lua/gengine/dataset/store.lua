-- A data set's folder, format 1: dataset.yaml, and a .npy file for each array.
local core = require("gengine.core")
local errors = require("gengine.errors")
local feature = require("gengine.feature")
local files = require("gengine.files")
local make = require("gengine.array.make")
local options = require("gengine.config.options")
local yaml = require("gengine.config.yaml")

local store = {}

local FORMAT = 1
local GROUPS = { "node", "edge", "split" }

local MANIFEST = options.map({
  { "format", options.integer(nil, 1) },
  { "node_count", options.integer(nil, 0) },
  { "edge_count", options.integer(nil, 0) },
  { "edge_ids", options.boolean(false) },
  { "classes", options.integer(nil, 0, 2 ^ 31) },
  { "node", options.free_map() },
  { "edge", options.free_map() },
  { "split", options.free_map() },
  { "origin", options.free_map() },
})

---Names become file names, so they are kept plain.
---@param name any
---@param group string
function store.check_name(name, group)
  if type(name) ~= "string" or #name > 64 or not name:match("^[%a_][%w_-]*$") then
    local rule = "expected up to 64 letters, digits, _ and -, beginning with a letter or _"
    errors.fail("%s is no name for a %s: %s", errors.show(name), group == "split" and group or "column", rule)
  end
end

---@param path string
---@return table
local function read_manifest(path)
  local written = yaml.load(path)
  if type(written.format) == "number" and written.format > FORMAT then
    errors.fail("%s has format %s, and this gengine reads up to %d: upgrade gengine", path, written.format, FORMAT)
  end
  local manifest = options.read(MANIFEST, written)
  for _, key in ipairs({ "format", "node_count", "edge_count" }) do
    if not manifest[key] then
      errors.fail("%s is damaged: it has no %s", path, key)
    end
  end
  return manifest
end

---@param folder string
---@param manifest table
---@return ge.Graph
local function read_graph(folder, manifest)
  local indptr, indices = make.load(folder .. "/graph/indptr.npy"), make.load(folder .. "/graph/indices.npy")
  local ids_path = folder .. "/graph/edge_ids.npy"
  local edge_ids = (manifest.edge_ids or core.path_kind(ids_path)) and make.load(ids_path) or nil
  local graph = errors.within(folder .. "/graph", core.graph_from_csr, indptr, indices, edge_ids)
  if graph.node_count ~= manifest.node_count or graph.edge_count ~= manifest.edge_count then
    errors.fail("%s/graph holds a %s, and dataset.yaml gives other counts", folder, graph)
  end
  return graph
end

---Checks headers and sizes only, so a large data set opens at once.
---@param folder string
---@return table parts For ge.dataset.
function store.read(folder)
  local manifest = read_manifest(folder .. "/dataset.yaml")
  ---@type table<string, any>
  local parts = { graph = read_graph(folder, manifest), classes = manifest.classes, origin = manifest.origin }
  for _, group in ipairs(GROUPS) do
    local arrays = {}
    for name, described in pairs(manifest[group]) do
      errors.within(folder .. "/dataset.yaml", store.check_name, name, group)
      local path = ("%s/%s/%s.npy"):format(folder, group, name)
      local array = make.load(path)
      if yaml.inline({ dtype = array.dtype, shape = array.shape }) ~= yaml.inline(described) then
        errors.fail("%s holds %s, and dataset.yaml expects %s", path, make.label(array), yaml.inline(described))
      end
      arrays[name] = array
    end
    parts[group] = arrays
  end
  return parts
end

---@param data ge.Dataset
---@param folder string
local function write_contents(data, folder)
  local graph = data.graph
  ---@type table<string, any>
  local manifest = { format = FORMAT, node_count = graph.node_count, edge_count = graph.edge_count }
  manifest.classes, manifest.origin, manifest.edge_ids = data.classes, data.origin, graph.edge_ids ~= nil
  core.make_folder(folder .. "/graph")
  for name, array in pairs({ indptr = graph.indptr, indices = graph.indices, edge_ids = graph.edge_ids }) do
    array:save(("%s/graph/%s.npy"):format(folder, name))
  end
  for _, group in ipairs(GROUPS) do
    manifest[group] = {}
    for name, column in pairs(data[group]) do
      local array = group == "split" and make.ids(column, graph.node_count, name .. " node") or feature.rows(column)
      core.make_folder(folder .. "/" .. group)
      array:save(("%s/%s/%s.npy"):format(folder, group, name))
      manifest[group][name] = { dtype = array.dtype, shape = array.shape }
    end
  end
  files.write(folder .. "/dataset.yaml", yaml.dump(manifest))
end

---Refuses a path that holds something, unless that is a data set and `force` is set.
---@param folder string
---@param force? boolean
function store.check_target(folder, force)
  if core.path_kind(files.check_path(folder)) and not core.is_empty_folder(folder) then
    if not core.path_kind(folder .. "/dataset.yaml") then
      errors.fail("%s exists and is no data set, so it is never replaced", folder)
    elseif not force then
      errors.fail("%s holds a data set already: replace it with --force, or {force = true} in Lua", folder)
    end
  end
end

---Writes under another name and renames, so the folder is either whole or absent.
---@param data ge.Dataset
---@param folder string
---@param force? boolean
function store.write(data, folder, force)
  store.check_target(folder, force)
  folder = core.real_path(folder) or folder:gsub("/+$", "")
  local draft = ("%s.partial-%d"):format(folder, core.process_id())
  local ok, problem = pcall(function()
    core.remove_tree(draft)
    write_contents(data, draft)
    core.publish_folder(draft, folder, force)
  end)
  if not ok then
    pcall(core.remove_tree, draft)
    error(problem, 0)
  end
end

return store
