-- The ways in which people and spreadsheets save the same table.
local importing = require("spec.import.support")
local refuses, run = importing.refuses, importing.run

local EDGES = "from,to,weight\n10,20,0.5\n20,30,-1.25\n30,10,2\n40,10,1234.75\n"
local NODES = "id,a,b,kind\n30,0.5,1,café\n10,1.5,2,dog\n40,-2.25,3000,café\n20,7,4,big bird\n"
local NAMES = "from,to\nAnn Lee,Zoë\nZoë,Bob\nBob,Ann Lee\n"

local function replacing(...)
  local changes = { ... }
  return function(text)
    for i = 1, #changes, 2 do
      text = text:gsub(changes[i], changes[i + 1])
    end
    return text
  end
end

local VARIANTS = {
  ["a byte order mark"] = replacing("^", "\239\187\191"),
  CRLF = replacing("\n", "\r\n"),
  ["bare CR"] = replacing("\n", "\r"),
  ["no last line end"] = replacing("\n$", ""),
  ["Ctrl-Z at the end"] = replacing("\n$", "\n\26"),
  ["a title"] = replacing("^", "My graph, exported\n\n"),
  ["a title in a spreadsheet's row"] = function(text)
    return "Report" .. text:match("[^\n]*"):gsub("[^,]", "") .. "\n" .. text
  end,
  ["Excel's sep= line"] = replacing(",", ";", "^", "sep=;\n"),
  ["blank lines"] = replacing("\n", "\n\n \t\n"),
  ["empty rows"] = replacing("\n", "\n,,\n"),
  padding = replacing(",", " ,  ", "\n", " \n "),
  ["no-break spaces as padding"] = replacing(",", ",\194\160"),
  ["a separator after each row"] = replacing("\n", ",\n"),
  ["every field quoted"] = replacing("[^,\n]+", '"%0"'),
  ["ids such as 3.0"] = replacing("\n(%d+),", "\n%1.0,"),
  ["ids from numpy.savetxt"] = replacing("\n(%d)0,", "\n%1.000000000000000000e+01,"),
  ["decimal commas with semicolons"] = replacing(",", ";", "%.", ","),
  ["decimal commas in quotes"] = replacing("([-%d]+)%.(%d+)", '"%1,%2"'),
  ["a typographic minus"] = replacing("%-", "\226\136\146"),
  ["an upper-case header"] = replacing("^[^\n]*", string.upper),
  ["UTF-16 with tabs, as a spreadsheet saves it"] = function(text)
    return importing.utf16(replacing(",", "\t", "\n", "\r\n")(text))
  end,
  ["big-endian UTF-16"] = function(text)
    return importing.utf16(text, true)
  end,
  ["UTF-16 without a mark"] = function(text)
    return importing.utf16(text):sub(3)
  end,
}

local function import_all(change)
  local files = { e = change(EDGES), n = change(NODES), names = change(NAMES), s = change("id,_\n30,1\n10,2\n") }
  local line = "--edges $e --edge w=$e@weight --node x=$n@a..b --node y=$n@-1 --split train=$s@id"
  local data, named = run(line, files), run("--edges $names", files)
  return {
    importing.edges(data),
    data.edge.w:totable(),
    data.node.x:totable(),
    data:class_names(data.node.y),
    data.split.train:totable(),
    importing.edges(named),
  }
end

describe("edge lists, node tables and splits", function()
  for name, change in pairs(VARIANTS) do
    it("are the same with " .. name, function()
      assert.same({
        "10>20 20>30 30>10 40>10",
        { 0.5, -1.25, 2, 1234.75 },
        { { 1.5, 2 }, { 7, 4 }, { 0.5, 1 }, { -2.25, 3000 } },
        { "dog", "big bird", "café", "café" },
        { 2, 0 },
        "Ann Lee>Zoë Zoë>Bob Bob>Ann Lee",
      }, import_all(change))
    end)
  end
end)

describe("an ambiguous table names the flag that settles it:", function()
  local WEIGHTED = "--edges $e --edge w=$e@2 "

  it("a mark that may group thousands", function()
    for mark, text in pairs({ [","] = '0,1,"1,234"\n1,0,5\n', ["."] = "0;1;1.250\n1;0;5\n" }) do
      refuses(WEIGHTED, text, "line 1", "may be a fraction or a whole number", "--decimal " .. mark)
      assert.near(1.24, run(WEIGHTED .. "--decimal " .. mark, text).edge.w[0], 0.011)
    end
    assert.same({ 1.25, 0.5 }, run(WEIGHTED, "0;1;1.250\n1;0;0.500\n").edge.w:totable())
    refuses(WEIGHTED, "0;1;0,5\n1;0;1.234,5\n", 'line 2: "1.234,5"', "separators between thousands")
  end)

  it("a name that begins like a comment", function()
    local text = "lua,gpu\n#gnn,lua\ngpu,lua\n"
    refuses("--edges $e", text, 'line 2: "#gnn"', "--comments")
    assert.equal("lua>gpu #gnn>lua gpu>lua", importing.edges_of(text, "--comments no"))
    assert.equal("lua>gpu gpu>lua", importing.edges_of(text, "--comments yes"))
  end)

  it("an encoding other than UTF-8", function()
    local text = "Zo\235,Bob\nBob,Zo\235\n"
    refuses("--edges $e", text, "not UTF-8", "--encoding cp1252")
    assert.equal("Zoë>Bob Bob>Zoë", importing.edges_of(text, "--encoding cp1252"))
  end)

  it("a header with one field fewer, as R writes it", function()
    local text = "a b\n7 0 1\n8 1 2\n"
    refuses("--edges $e", text, "one field fewer", "--header yes")
    assert.equal("0>1 1>2", importing.edges_of(text, "--header yes"))
  end)
end)
