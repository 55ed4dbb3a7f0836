-- Trains GraphSAGE. Try: gengine run examples/train.lua -c configs/demo.yaml train.epochs=3
local ge = require("gengine")

local cfg = ge.config()
local data = ge.dataset(cfg.dataset)
local loader = ge.loader(data, cfg)
local model = ge.nn.sage(data, cfg)
local adam = ge.nn.adam(model, cfg.train)
print(data)

local best = { accuracy = -1, epoch = 0, state = model:state() }
for epoch = 1, cfg.train.epochs do
  local start, loss = ge.now(), 0
  for batch in ge.progress(loader:epoch(epoch), #loader, "epoch " .. epoch) do
    loss = loss + model:backward(batch) / #loader
    adam:step()
  end
  local seconds = ge.now() - start

  local accuracy = ge.span("evaluate", model.accuracy, model, loader, data.split.valid)
  if accuracy > best.accuracy then
    best = { accuracy = accuracy, epoch = epoch, state = model:state() }
  end
  local line = "epoch %2d  loss %.4f  valid %.1f%%  %.2f s  (%s)"
  print(line:format(epoch, loss, 100 * accuracy, seconds, loader:stats():line()))
  ge.metrics({ loss = loss, valid = accuracy })
end

model:load_state(best.state)
print(loader:stats("total"))
print(("best validation at epoch %d"):format(best.epoch))
print(("test accuracy %.1f%%"):format(100 * model:accuracy(loader, data.split.test)))
