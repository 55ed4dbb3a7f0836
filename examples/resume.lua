-- Trains with a checkpoint every few batches, and goes on from it when it is started again.
-- Try: gengine run examples/resume.lua params.checkpoint=run.checkpoint params.every=10
local ge = require("gengine")

local cfg = ge.config()
local path, every = cfg.params.checkpoint or "run.checkpoint", cfg.params.every or 100
local data = ge.dataset(cfg.dataset)
local loader = ge.loader(data, cfg)
local model = ge.nn.sage(data, cfg)
local adam = ge.nn.adam(model, cfg.train)
local run = { model = model, adam = adam, loader = loader }

-- Every rank has the same state, so one writes it.
local function save()
  if loader.rank == 0 then
    ge.save_checkpoint(path, run)
  end
end

if ge.load_checkpoint(path, run) then
  print(("resuming epoch %d after %d batches"):format(loader:state().epoch, loader:state().step))
end

local steps = 0
for epoch = loader:state().epoch, cfg.train.epochs do
  for batch in loader:epoch(epoch) do
    model:backward(batch)
    adam:step()
    steps = steps + 1
    if steps % every == 0 then
      save()
    end
  end
  print(("epoch %2d  valid %.1f%%"):format(epoch, 100 * model:accuracy(loader, data.split.valid)))
end
save()
print(("test accuracy %.1f%%"):format(100 * model:accuracy(loader, data.split.test)))
