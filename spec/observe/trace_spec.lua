local support = require("spec.support.helpers")

local traced = require("spec.observe.support").traced
local BATCHES = 8
-- A time is written to the nanosecond, in microseconds.
local ROUNDING = 0.01

local function is_within(inner, outer)
  return inner.ts >= outer.ts - ROUNDING and inner.stop <= outer.stop + ROUNDING
end

local LRU = "cache.host.size=10% cache.host.policy=lru "
local EPOCH = "for batch in loader:epoch(1) do end"

describe("--trace #slow", function()
  it("has each stage of each batch, in order, on named threads whose spans nest", function()
    local spans, all, threads = traced(EPOCH, LRU)
    for batch = 1, BATCHES do
      local before = 0
      for _, stage in ipairs({ "sample", "plan", "gather", "loop" }) do
        local span = spans[stage][batch]
        assert.is_true(span.ts >= before - ROUNDING)
        assert.matches(stage == "loop" and "^script$" or "^worker %d$", threads[span.tid])
        before = span.stop
      end
      assert.is_true(spans.wait[batch].stop >= spans.gather[batch].stop - ROUNDING)
    end
    assert.same({ BATCHES, BATCHES }, { #spans.sample, #spans.loop })
    assert.is_nil(spans.copy)
    for _, a in ipairs(all) do
      for _, b in ipairs(all) do
        local is_apart = a.tid ~= b.tid or a.stop <= b.ts + ROUNDING or b.stop <= a.ts + ROUNDING
        assert(is_apart or is_within(a, b) or is_within(b, a), "two spans of a thread cross")
      end
    end
  end)

  -- The policy holds batch n + 1 back until the loop's body has begun on batch n, and the body lasts until that batch
  -- is gathered. So the overlap is forced, and a loader that did not prefetch could never end the body.
  it("shows the next batch being gathered during the loop's body at depth 2", function()
    local gates = support.path("")
    local policy = ([[
      return function()
        local begun = 0
        return { evict = function() end, batch_begin = function()
          while begun > 0 and not os.remove("%s" .. begun) do end
          begun = begun + 1
        end }
      end]]):format(gates)
    local body = ([[
      local read, deadline = 0, ge.now() + 60
      for batch in loader:epoch(1) do
        io.open("%s" .. batch.index, "w"):close()
        while batch.index < #loader do
          local stage, _, index, _, helping = core.timeline_span(read + 1)
          read = read + (stage and 1 or 0)
          if stage == "gather" and index == batch.index + 1 and not helping then break end
          assert(ge.now() < deadline, "nothing is prefetched")
        end
      end]]):format(gates)
    local spans = traced(body, "cache.host.size=10% cache.host.policy=" .. support.file("gated.lua", policy))
    for batch = 1, BATCHES - 1 do
      assert.is_true(is_within(spans.gather[batch + 1], spans.loop[batch]))
    end
  end)

  it("shows all the work for a batch inside the wait for it at depth 0", function()
    local body = "for batch in loader:epoch(1) do os.execute('sleep 0.01') end"
    local spans, all, threads = traced(body, LRU .. "loader.prefetch.depth=0")
    local checked = 0
    for _, span in ipairs(all) do
      if threads[span.tid] ~= "script" then
        assert.is_true(is_within(span, spans.wait[span.args.batch]))
        checked = checked + 1
      end
    end
    assert.is_true(checked >= 3 * BATCHES)
  end)

  it("shows lazy reads and the script's spans, whose results pass through", function()
    local spans = traced([[
      for batch in loader:epoch(1) do
        assert(select("#", ge.span("step", function(a) return batch.node.y, a, nil end, 1)) == 3)
      end]])
    for batch = 1, BATCHES do
      assert.is_true(is_within(spans["lazy read node.y"][batch], spans.step[batch]))
      assert.is_true(is_within(spans.step[batch], spans.loop[batch]))
    end
  end)

  it("keeps any name as text", function()
    local spans = traced([[ge.span('"}],\\\n\0é\255</script>', print)]])
    assert.is_table(spans['"}],\\\n\0é?</script>'])
  end)

  it("is written however the script ends", function()
    assert.equal(BATCHES, #traced(EPOCH .. " error('late')", "", 1).gather)
    assert.equal(BATCHES, #traced(EPOCH .. " os.exit(3, true)", "", 3).gather)
  end)

  it("refuses a path that cannot be written before the script runs", function()
    for _, option in ipairs({ "--trace", "--metrics" }) do
      local command = "gengine run %s %s %s"
      local output, code, errors =
        support.shell(command:format(support.file("a.lua", "print(1)"), option, support.path("absent/out")))
      assert.same({ "", 1 }, { output, code })
      support.contains(errors, "absent/out")
    end
  end)

  it("gives each rank a file of its own", function()
    local command = "cd %s && RANK=1 WORLD_SIZE=2 gengine repl --trace a.json --metrics b </dev/null && ls"
    assert.equal("a.rank1.json\nb.rank1\n", (support.succeeds(command:format(support.path("")))))
  end)
end)
