return { summary = "", define = function() end, run = function() end }
