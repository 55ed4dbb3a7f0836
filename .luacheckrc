std = "luajit"
max_line_length = 120
-- A policy runs where `ge` is a global.
files["lua/gengine/policies"] = { read_globals = { "ge" } }
files["examples/*_policy.lua"] = { read_globals = { "ge" } }
files["spec"] = { std = "+busted" }
