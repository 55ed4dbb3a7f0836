local ge = require("gengine")
local losses = require("spec.support.losses")
local support = require("spec.support.helpers")
local training = require("spec.support.typed_training")
local assert_near, fails = training.assert_near, support.fails

local data, cfg = losses.dataset(), training.CFG:with({ model = { dropout = 0 } })

local function copies(arrays)
  local copied = {}
  for name, array in pairs(arrays) do
    copied[name] = array:clone()
  end
  return copied
end

local function expect_gradients(expected, model)
  for name, gradient in pairs(expected) do
    assert_near(gradient, model.gradients[name], 1e-5, name)
  end
end

describe("a loss of one's own", function()
  for _, case in ipairs(losses.cases()) do
    it("has gradients that agree with finite differences, for " .. case[1], function()
      local model, batch = ge.nn.sage(case[2], case[3]), ge.loader(case[2], case[3], case[4]):batch(1, 1)
      losses.expect_slopes(model, losses.backward(model, batch))
    end)
  end

  it("can be the built-in one, whose mean takes the weights of a subgraph's labelled nodes", function()
    for _, weighted in ipairs({ false, true }) do
      local chosen = cfg:with({ sampler = { method = losses.subgraphs, options = { weighted = weighted } } })
      local model, batch = ge.nn.sage(data, chosen), ge.loader(data, chosen):batch(1, 1)
      local logits, labels = model:forward(batch), weighted and batch.node.y or batch.seed.y
      assert.equal(weighted and #batch.nodes or #batch.seeds, #logits)
      local shares = (labels:gt(-1) * (batch.weights or 1)):reshape({ #labels, 1 })
      local is_label, odds = labels:reshape({ #labels, 1 }):eq(ge.arange(3)), logits:exp()
      local chances = odds / odds:sum(1):reshape({ #odds, 1 })
      assert.is_nil(model:backward(batch, (chances - is_label) * shares / shares:sum()))
      local expected = copies(model.gradients)
      assert.near(-(chances:log() * is_label * shares):sum() / shares:sum(), model:backward(batch), 1e-5)
      expect_gradients(expected, model)
    end
  end)

  it("gets the same gradients whatever ran between forward and backward", function()
    local model, loader = ge.nn.sage(data, training.CFG), ge.loader(data, training.CFG)
    local batch = loader:batch(1, 1)
    local outputs = model:forward(batch)
    local before = outputs:clone()
    model:backward(batch, outputs)
    local expected = copies(model.gradients)
    for _, between in ipairs({
      { model.forward, loader:batch(1, 2) },
      { model.outputs, loader, { 0, 1 } },
      { model.backward, batch },
    }) do
      model:forward(batch)
      between[1](model, unpack(between, 2))
      model:backward(batch, outputs)
      expect_gradients(expected, model)
    end
    assert.is_true(outputs:equal(before))
  end)

  it("is evaluated with the outputs that a batch of all neighbours has", function()
    for _, each in ipairs({ data, training.dataset() }) do
      local all = cfg:with({ sampler = { fanouts = { -1, -1 } }, model = { outputs = 2 } })
      local model, loader = ge.nn.sage(each, all), ge.loader(each, all)
      local batch = loader:batch(1, 1)
      assert.same({ 7, 2 }, model:outputs(loader, batch.seeds).shape)
      assert_near(model:forward(batch), model:outputs(loader, batch.seeds), 1e-5)
    end
  end)

  it("is refused with a gradient of another shape", function()
    local model, batch = ge.nn.sage(data, cfg), ge.loader(data, cfg):batch(1, 1)
    fails(function()
      model:backward(batch, ge.zeros("f32", { 3, 7 }))
    end, "f32[7, 3], got f32[3, 7]")
    fails(function()
      model:backward(batch, ge.zeros("f32", { 7, 3 }), ge.zeros("f32", { 7, 3 }))
    end, "second gradient")
  end)

  for script, least in pairs({ multilabel = 60, regression = 60 }) do
    it("learns in examples/" .. script .. ".lua #slow", function()
      local output = support.succeeds(("gengine run examples/%s.lua train.epochs=2 device=cpu"):format(script))
      assert(tonumber(output:match("test %w+ ([%d.]+)%%")) > least, output)
    end)

    it("follows a subgraph's weights in examples/" .. script .. ".lua #slow", function()
      local command = "gengine run examples/%s.lua train.epochs=2 device=cpu sampler.method=saint"
      local output = support.succeeds(command:format(script) .. " sampler.options.coverage=2")
      local first, second = output:match("loss ([%d.]+).-loss ([%d.]+)")
      assert(tonumber(second) < 0.95 * tonumber(first), output)
    end)
  end
end)

describe("a block's weights", function()
  it("make the mean a weighted one, which is 0 without any weight", function()
    local all = cfg:with({ sampler = { fanouts = { -1 } } })
    local model = ge.nn.sage(data, all)
    local loader = ge.loader(data, all, {
      seeds = ge.arange(40),
      transform = function(batch)
        batch.blocks[1].weights = batch.blocks[1].edge.w
      end,
    })
    local means, weights = data.graph:propagate(data.node.x, { weights = data.edge.w, reduce = "mean" }), model.weights
    local expected = data.node.x:matmul(weights["1.root"]) + means:matmul(weights["1.neighbor"]) + weights["1.bias"]
    support.on_each_cpu_path(function()
      for batch in loader:epoch(1) do
        assert_near(expected:take(batch.seeds), model:forward(batch), 1e-5)
      end
    end)
    assert_near(expected, model:outputs(loader, ge.arange(40)), 1e-5)
  end)

  it("can come from the edges' ids, in evaluation too", function()
    local function outputs(weights_of)
      local loader = ge.loader(data, cfg:with("sampler.edge_ids=true"), {
        transform = function(batch)
          for _, block in ipairs(batch.blocks) do
            block.weights = weights_of(block)
          end
        end,
      })
      return ge.nn.sage(data, cfg):outputs(loader, ge.arange(40))
    end
    local by_column = outputs(function(block)
      return block.edge.w
    end)
    local by_id = outputs(function(block)
      return data.edge.w:take(block.edge_ids)
    end)
    assert_near(by_column, by_id, 1e-6)
  end)

  it("must be an f32 for each edge", function()
    local batch = ge.loader(data, cfg):batch(1, 1)
    batch.blocks[2].weights = ge.zeros("f32", 1)
    fails(function()
      ge.nn.sage(data, cfg):backward(batch)
    end, "an f32 weight for each edge of a block", "f32[1]")
  end)
end)

describe("a loader's transform", function()
  local function expect_alike(chosen, original, changed, transform, ids)
    local model = ge.nn.sage(original, chosen)
    local loader, reference = ge.loader(original, chosen, { transform = transform }), ge.loader(changed, chosen)
    local notices = support.notices(function()
      for batch in loader:epoch(1) do
        assert.equal(model:backward(reference:batch(1, batch.index)), model:backward(batch))
      end
      assert.equal(model:backward(reference:batch(2, 1)), model:backward(loader:batch(2, 1)))
      local stats = tostring(loader:stats("total"))
      if chosen.loader.task == "link" then
        assert_near(model:score(reference, ids), model:score(loader, ids), 1e-4)
      else
        assert_near(model:outputs(reference, ids), model:outputs(loader, ids), 1e-5)
        assert_near(model:embed(reference, ids), model:embed(loader, ids), 1e-5)
        assert.equal(model:accuracy(reference, ids), model:accuracy(loader, ids))
        assert.equal(0, #model:predict(loader, {}))
      end
      assert.equal(stats, tostring(loader:stats("total")))
    end)
    assert.is_nil(notices:find("the loop changed"))
    return model, loader, reference
  end

  it("reaches training and evaluation alike", function()
    local changed = ge.dataset({
      graph = data.graph,
      node = { x = data.node.x:abs(), y = data.node.y:abs() },
      split = data.split,
    })
    local function transform(batch)
      batch.node.x, batch.seed.y = batch.node.x:abs(), batch.seed.y:abs()
    end
    for _, fanouts in ipairs({ { 2 }, { 2, 2, 2 } }) do
      local ids = ge.concat({ ge.arange(39, 0, -1), ge.arange(3) })
      expect_alike(cfg:with({ sampler = { fanouts = fanouts } }), data, changed, transform, ids)
    end
    expect_alike(cfg:with({ loader = { task = "link" } }), data, changed, transform, { { 0, 1 }, { 39, 0 } })
  end)

  it("does so on a typed graph", function()
    local function transform(batch)
      batch.types.item.node.x = batch.types.item.node.x:abs()
    end
    local typed, changed =
      training.dataset(), training.dataset(function(types)
        types.item.node.x = types.item.node.x:abs()
      end)
    local model, loader, reference = expect_alike(cfg, typed, changed, transform, { 5, 0, 5, 39, 17 })
    assert_near(model:embed(reference, { 3, 1 }, "user"), model:embed(loader, { 3, 1 }, "user"), 1e-5)
    for _, task in ipairs({ training.TASKS[3], training.TASKS[4] }) do
      expect_alike(cfg:with(task), typed, changed, transform, { { 0, 1 }, { 24, 0 }, { 0, 39 } })
    end
  end)

  it("raises its errors in the loop and in evaluation, and must be a function", function()
    local loader = ge.loader(data, cfg, {
      transform = function()
        error("planted")
      end,
    })
    fails(loader:epoch(1), "losses_spec.lua", "planted")
    fails(function()
      ge.nn.sage(data, cfg):predict(loader, { 0 })
    end, "planted")
    fails(function()
      ge.loader(data, cfg, { transform = "scale" })
    end, "transform must be a function of a batch")
  end)
end)

describe("the built-in loss", function()
  it("is announced when it is NaN, and only then", function()
    for _, task in ipairs({ "node", "link" }) do
      local own, chosen = support.random_dataset(50, 300, 4), ge.config("device=cpu", "loader.task=" .. task)
      local function train()
        ge.nn.sage(own, chosen):backward(ge.loader(own, chosen):batch(1, 1))
      end
      own.node.x = ge.zeros("f32", { 50, 4 })
      assert.is_nil(support.notices(train):find("NaN"))
      own.node.x = own.node.x / 0
      assert.matches("the loss is NaN", support.notices(train))
    end
  end)
end)
