local ge = require("gengine")
local support = require("spec.support.helpers")
local yaml = require("gengine.config.yaml")
local fails = support.fails

local function from(text)
  return ge.config(support.file("run.yaml", text))
end

describe("a config", function()
  it("has the defaults of the design", function()
    local cfg = ge.config()
    assert.same({ "demo", 0, "auto", { 10, 10 }, 64, 2, { "x" } }, {
      cfg.dataset,
      cfg.seed,
      cfg.device,
      cfg.sampler.fanouts,
      cfg.loader.batch_size,
      cfg.loader.prefetch.depth,
      cfg.loader.prefetch.node,
    })
    assert.same({ epochs = 30, lr = 0.01, weight_decay = 5e-4 }, cfg.train:totable())
  end)

  it("lays files and settings over each other, merging maps and replacing lists", function()
    local first =
      support.file("a.yaml", "seed: 1\nsampler: {fanouts: [1, 2, 3], replace: yes}\nparams: {a: {b: 1}, list: [1, 2]}")
    local second = support.file("b.yaml", "seed: 2\nsampler:\n  fanouts: [4]\nloader:\nparams: {a: {c: y}, list: [3]}")
    local cfg = ge.config(first, second, "seed=3", "params.a.d=[true, 5e-4]", "cache.host.size=20%")
    assert.same({ 3, { 4 }, true, "20%" }, { cfg.seed, cfg.sampler.fanouts, cfg.sampler.replace, cfg.cache.host.size })
    assert.same({ a = { b = 1, c = "y", d = { true, 5e-4 } }, list = { 3 } }, cfg.params)
    assert.same({ { 15, -1 }, { 4 } }, { cfg:with("sampler.fanouts=15,-1").sampler.fanouts, cfg.sampler.fanouts })
  end)

  it("reads the same from every ordinary way of writing a file", function()
    local text = "# é\nseed: 7\nparams:\n  shared: &tier {size: 1_024, policy: lru}\n"
      .. "cache:\n  host:\n    <<: *tier\n    policy: clock\ntrain: {lr: 5e-4}\n"
    local utf16 = "\255\254" .. text:gsub("é", "\233"):gsub(".", "%0\0")
    for _, variant in ipairs({
      text,
      "\239\187\191" .. text,
      text:gsub("\n", "\r\n"),
      text:gsub("\n", "\r"),
      "---\n" .. text .. "...\n",
      utf16,
    }) do
      local cfg = from(variant)
      assert.same({ 7, 1024, "clock", 5e-4 }, { cfg.seed, cfg.cache.host.size, cfg.cache.host.policy, cfg.train.lr })
    end
    assert.equal(0, from("# nothing\n").seed)
  end)

  it("takes paths from the file that names them", function()
    local path = support.file("run.yaml", "dataset: ../graphs/mine\ncache: {host: {policy: mine.lua}}")
    local folder, cfg = path:match("^.*/"), ge.config(path)
    assert.same({ folder .. "../graphs/mine", folder .. "mine.lua" }, { cfg.dataset, cfg.cache.host.policy })
    assert.same({ "mine", "demo" }, { cfg:with("dataset=mine").dataset, from("dataset: demo").dataset })
  end)

  it("names the file, the line, the key and the nearest valid one", function()
    for text, message in pairs({
      ["\nloader:\n  bach_size: 3"] = 'run.yaml:3: unknown option "loader.bach_size": did you mean "loader.batch',
      ["\r\nfanouts: [1]"] = 'run.yaml:2: unknown option "fanouts": did you mean "sampler.fanouts"?',
      ["loader:\n  batch_size: 0"] = "run.yaml:2: loader.batch_size must be an integer from 1 to 2147483647, got 0",
      ["train: {lr: '0.1'}"] = 'run.yaml:1: train.lr must be a number of 0 or more, got "0.1"',
      ["seed:"] = "run.yaml:1: seed must be an integer of 0 or more, got nothing",
      ["sampler: {expand: old}"] = 'must be all or new, got "old"',
      ["sampler: [1]"] = "sampler must be a map",
      ["seed: 1\nseed: 2"] = 'run.yaml:2: the key "seed" is given twice',
      ["seed: 1\n\tloader: 2"] = "run.yaml:2: invalid YAML",
      ["loader:\r\n\tbatch_size: 2"] = "indented with a tab",
      ["dataset:\194\160demo\nseed: 1"] = "line 1 holds a no-break space",
      ["seed: 1\n# \255"] = "run.yaml:2: invalid YAML",
      ["seed: !python/object 3"] = "unknown tag",
      ["seed: 2024_01_05"] = 'got "2024_01_05"',
      ["seed: *absent"] = 'unknown anchor "absent"',
      ["seed: 1\n---\nseed: 2"] = "one YAML document",
      ["- seed"] = "key: value",
      ["params: " .. ("["):rep(100000)] = "nested more than 64",
    }) do
      fails(function()
        from(text)
      end, message)
    end
    fails(function()
      ge.config("loader.shufle=true")
    end, "loader.shufle=true", '"loader.shuffle"')
    fails(function()
      ge.config("absent.yaml")
    end, "absent.yaml", "No such file")
  end)

  it("refuses aliases that multiply", function()
    local lines = { "params:", "  a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1]" }
    for level = 1, 12 do
      lines[#lines + 1] = ("  a%d: &a%d [%s]"):format(level, level, ("*a" .. level - 1):rep(9, ", "))
    end
    fails(function()
      from(table.concat(lines, "\n"))
    end, "aliases expand")
  end)

  it("is read-only, and refuses a misspelt read", function()
    local cfg = ge.config()
    fails(function()
      cfg.train.lr = 1
    end, "train.lr", "cfg:with")
    fails(function()
      cfg.params.new = 1
    end, "params.new")
    fails(function()
      return cfg.train.epoch
    end, '"epochs"')
    cfg.sampler.fanouts[1] = 99
    assert.same({ 10, 10 }, cfg.sampler.fanouts)
  end)

  it("prints as YAML that reads back, with any text", function()
    local params =
      { "true", "1e3", "a: b # c", 'q"\\', "two\nlines", "é\226\128\168", "", "~", 2 ^ 53, 0.1, -1 / 0, { x = {} } }
    local cfg = ge.config({ params = { list = params, ["odd key"] = false } })
    assert.same(cfg:totable(), from(tostring(cfg)):totable())
    assert.equal('"?"', yaml.inline("\255"))
  end)
end)
