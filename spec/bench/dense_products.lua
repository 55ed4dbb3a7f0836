-- The seconds that OpenBLAS takes, on every core, for the matrix products of a training step.
local core = require("gengine.core")
local ffi = require("ffi")
local ge = require("gengine")
local measure = require("measure")
local view = require("gengine.array.view")

ffi.cdef([[
void openblas_set_num_threads(int);
void cblas_sgemm(int, int, int, int, int, int, float, const float *, int, const float *, int, float, float *, int);
]])
local BY_ROWS, PLAIN, TRANSPOSED = 101, 111, 112

-- In the engine's memory, which is aligned and in huge pages like the trainer's.
local kept = {}
local function ones(rows, columns)
  kept[#kept + 1] = ge.zeros("f32", { rows, columns }) + 1
  return view.pointer(kept[#kept])
end

return function(batch, model)
  -- The trainer loads OpenBLAS with the kernels that suit this CPU.
  model:backward(batch)
  local blas, layers, times = ffi.load("libopenblas.so.0"), {}, {}
  for number, block in ipairs(batch.blocks) do
    local rows, inputs, outputs = block.dst_count, unpack(model.weights[number .. ".root"].shape)
    local x, w, y = ones(rows, inputs), ones(inputs, outputs), ones(rows, outputs)
    local x_slope, w_slope = ones(number > 1 and rows or 0, inputs), ones(inputs, outputs)
    layers[number] = function()
      blas.cblas_sgemm(BY_ROWS, PLAIN, PLAIN, rows, outputs, inputs, 1, x, inputs, w, outputs, 1, y, outputs)
      blas.cblas_sgemm(BY_ROWS, TRANSPOSED, PLAIN, inputs, outputs, rows, 1, x, inputs, y, outputs, 0, w_slope, outputs)
      if number > 1 then
        blas.cblas_sgemm(
          BY_ROWS,
          PLAIN,
          TRANSPOSED,
          rows,
          inputs,
          outputs,
          1,
          y,
          outputs,
          w,
          outputs,
          0,
          x_slope,
          inputs
        )
      end
    end
  end
  blas.openblas_set_num_threads(core.cpu_count())
  for run = 1, 9 do
    local start = ge.now()
    for _, multiply in ipairs(layers) do
      multiply() -- for the root weight
      multiply() -- and for the neighbor weight
    end
    times[run] = ge.now() - start
  end
  blas.openblas_set_num_threads(1)
  kept = {}
  return measure.median(times)
end
