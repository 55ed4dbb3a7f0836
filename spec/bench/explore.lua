-- The time to the REPL's prompt, the time to open a data set there, and what --trace costs an epoch.
local core = require("gengine.core")
local ge = require("gengine")
local measure = require("measure")

local STARTS, PAIRS, LEAST_SECONDS = 21, 7, tonumber(os.getenv("BENCH_SECONDS")) or 2
local cfg = ge.config()

-- Tracing cannot be turned off again, so each measurement is a process of its own.
if arg[1] == "epochs" then
  local loader = ge.loader(ge.dataset(cfg.dataset), cfg)
  measure.epoch_seconds(loader, 1)
  local epochs, seconds = 0, 0
  repeat
    epochs, seconds = epochs + 1, seconds + measure.epoch_seconds(loader, epochs + 2)
  until seconds >= LEAST_SECONDS
  return print(seconds / epochs / #loader)
end

package.path = "./?.lua;" .. package.path
local support = require("spec.support.helpers")
support.program = core.real_path(arg[-1])
local open_terminal = require("spec.repl.terminal")
local dataset = measure.quote("dataset=" .. cfg.dataset)

local prompts, openings = {}, {}
for i = 1, STARTS do
  local start = ge.now()
  local terminal = open_terminal("repl " .. dataset)
  terminal:expect("\n> ")
  prompts[i] = ge.now() - start
  openings[i] = tonumber(terminal:enter("t = ge.now() s = tostring(data) return ge.now() - t"))
  terminal:type("\4"):finish()
end

local function batch_seconds(words)
  local command = "%s run %s epochs -c configs/products-like.yaml device=cpu %s %s"
  return assert(tonumber(measure.output_of(command:format(measure.quote(arg[-1]), arg[0], dataset, words))))
end

local rows = { { "", "plain", "traced", "cost", "range over the pairs" } }
for _, case in ipairs({
  { "products-like's batches", "" },
  { "32 seeds, fan-outs 10, 10", "loader.batch_size=32 'sampler.fanouts=[10,10]'" },
}) do
  local plain, traced, costs = {}, {}, {}
  for i = 1, PAIRS do
    plain[i], traced[i] = batch_seconds(case[2]), batch_seconds(case[2] .. " --trace " .. support.path("trace.json"))
    costs[i] = 100 * (traced[i] / plain[i] - 1)
    support.remove_temporary_files()
  end
  local cost = measure.median(costs)
  rows[#rows + 1] = {
    case[1],
    ("%.3f ms"):format(1000 * measure.median(plain)),
    ("%.3f ms"):format(1000 * measure.median(traced)),
    ("%+.1f%%"):format(cost),
    ("%+.1f%% to %+.1f%%"):format(costs[1], costs[PAIRS]),
  }
end

measure.print_machine()
measure.print_table(("The REPL on a pseudo-terminal, median of %d starts"):format(STARTS), {
  { "to the prompt, with the shell that starts it", ("%.1f ms"):format(1000 * measure.median(prompts)) },
  { "opening and printing the data set", ("%.1f ms"):format(1000 * measure.median(openings)) },
})
measure.print_table(("A batch with an empty loop, without writing the trace; median of %d pairs"):format(PAIRS), rows)
