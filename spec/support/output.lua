-- Busted's plain output, and then one line of totals. With GENGINE_TEST_TIMES it also names the slow specs.
return function(options)
  local handler = require("busted.outputHandlers.plainTerminal")(options)
  require("busted").subscribe({ "test", "end" }, function(element)
    if os.getenv("GENGINE_TEST_TIMES") and element.duration > 1 then
      print(("\n%6.1f s  %s"):format(element.duration, handler.getFullName(element)))
    end
    return nil, true
  end)
  require("busted").subscribe({ "exit" }, function()
    local failed = handler.failuresCount + handler.errorsCount
    print(("%d passed, %d failed, %d skipped"):format(handler.successesCount, failed, handler.pendingsCount))
    return nil, true
  end)
  return handler
end
