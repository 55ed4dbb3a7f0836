-- The generated graphs, by name.

---@class ge.Preset
---@field nodes integer
---@field communities integer Each is a class.
---@field mean_degree number
---@field spread number The sigma of the log-normal degrees.
---@field largest_degree integer
---@field features integer
---@field signal number How far a class's centre lies from zero in each feature, against noise of 1.
---@field train integer
---@field valid integer

---@type table<string, ge.Preset>
return {
  demo = {
    nodes = 10000,
    communities = 8,
    mean_degree = 12,
    spread = 1,
    largest_degree = 500,
    features = 32,
    signal = 0.2,
    train = 2000,
    valid = 1000,
  },
  -- The counts are those of ogbn-products.
  ["products-like"] = {
    nodes = 2449029,
    communities = 47,
    mean_degree = 50.5,
    spread = 1.27,
    largest_degree = 13000,
    features = 100,
    signal = 0.12,
    train = 196615,
    valid = 39323,
  },
}
