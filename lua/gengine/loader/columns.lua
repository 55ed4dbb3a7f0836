-- A loader's columns: the feature of each, and which of them are prefetched.
local class = require("gengine.class")
local core = require("gengine.core")
local errors = require("gengine.errors")
local feature = require("gengine.feature")
local schema = require("gengine.config.schema")
local units = require("gengine.units")

local columns = {}

---@class ge.LoaderColumns
---@field node table<string, ge.Feature>
---@field edge table<string, ge.Feature>
---@field own table<ge.Feature, boolean> The features that were made for this loader.
---@field cached? ge.Feature The feature of `cache.column`.
---@field prefetched { name: string, scope: string, feature: ge.Feature, reported: boolean }[]

---@param listed string[]|"all"
---@param scope string
---@param available table<string, ge.Feature>
---@return string[]
local function prefetched_names(listed, scope, available)
  if listed == "all" then
    return errors.sorted_keys(available)
  end
  local names = {}
  for _, name in
    ipairs(listed --[[@as string[] ]])
  do
    if available[name] or name ~= schema.default.loader.prefetch[scope][1] then
      errors.within("loader.prefetch." .. scope, errors.pick, available, name, "column")
      names[name] = true
    end
  end
  return errors.sorted_keys(names)
end

---@param data ge.Dataset
---@param cfg table
---@param context ge.PolicyContext
---@return ge.LoaderColumns
function columns.open(data, cfg, context)
  local cached_name = cfg.cache.column
  local is_set = units.parse_size(cfg.cache.host.size) > 0 or cfg.storage ~= "auto"
  if is_set and class.is(errors.within("cache.column", errors.pick, data.node, cached_name, "column"), "feature") then
    errors.notice(
      "column %s is a feature with its own cache and storage, so those of the config are unused",
      cached_name
    )
  end

  local result = { node = {}, edge = {}, own = {}, prefetched = {} }
  for _, scope in ipairs({ "node", "edge" }) do
    for name, column in pairs(data[scope]) do
      local from = scope == "node" and name == cached_name and cfg or schema.default
      local settings = { storage = from.storage, cache = from.cache, device = cfg.device, widen = cfg.loader.widen }
      local each = class.is(column, "feature") and column or feature.open(column, settings, context)
      result[scope][name], result.own[each] = each, each ~= column
      if cfg.loader.widen and each.dtype:match("f16$") then
        errors.notice("loader.widen is unused for column %s: give its ge.feature the option widen", name)
      end
      -- A loader that was dropped without close() drives until it is collected.
      if core.feature_is_claimed(each) then
        collectgarbage()
      end
    end
  end
  result.cached = result.node[cached_name]

  for _, scope in ipairs({ "node", "seed", "edge" }) do
    local available = scope == "edge" and result.edge or result.node
    for _, name in ipairs(prefetched_names(cfg.loader.prefetch[scope], scope, available)) do
      local reported = scope == "node" and name == cached_name
      table.insert(result.prefetched, { name = name, scope = scope, feature = available[name], reported = reported })
    end
  end
  return result
end

return columns
