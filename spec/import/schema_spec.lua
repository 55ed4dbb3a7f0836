local command = require("gengine.commands.import")
local ge = require("gengine")
local importing = require("spec.import.support")
local support = require("spec.support.helpers")
local contains, edges = support.contains, importing.typed_edges

local TABLES = {
  users = "name,age,land,friend,is_new\ncy,30,se,al,yes\nal,10,no,,no\nbo,20,se,al,yes\n",
  orders = "id,user,total,at\n9,bo,1.5,30\n5,al,2.5,10\n7,bo,4,20\n",
  lines = "order,item,price\n5,100,0.5\n9,200,1\n9,100,2\n",
}

local SHOP = [[
nodes:
  user: { file: users, id: name, columns: { x: [age], y: land }, keys: { friend: user } }
  order: { file: orders, id: id, columns: { x: total, time: at }, keys: { user: user } }
edges:
  order:has:item: { file: lines, ends: [order, item], columns: { price: price, time: { from: order } } }
]]

local function folder_of(schema, changes)
  local files = { s = schema }
  for _, given in ipairs({ TABLES, changes or {} }) do
    for name, text in pairs(given) do
      files[name] = text
    end
  end
  return importing.folder(files)
end

local function run(schema, changes, flags)
  return importing.run("--schema $s " .. (flags or ""), folder_of(schema, changes))
end

local function refuses(schema, changes, ...)
  importing.refuses("--schema $s", folder_of(schema, changes), ...)
end

local function shop_with(old, new)
  local start, stop = assert(SHOP:find(old, 1, true))
  return SHOP:sub(1, start - 1) .. new .. SHOP:sub(stop + 1)
end

describe("a schema", function()
  it("makes nodes of rows, and edges of keys and of edge tables", function()
    local data, report = run(SHOP)
    local user, order, has = data.types.user, data.types.order, data.types.has
    assert.same({ "order", "user", "item" }, data.node_types)
    assert.same({ "order:user:user", "user:friend:user", "order:has:item" }, data.edge_types)
    assert.equal("9>bo 5>al 7>bo", edges(data, "order:user:user"))
    assert.same({ "cy>al bo>al", "5>100 9>200 9>100" }, { edges(data, "friend"), edges(data, "has") })
    assert.same({ { { 10 }, { 20 }, { 30 } }, { 2.5, 4, 1.5 } }, { user.node.x:totable(), order.node.x:totable() })
    assert.same({ "no", "se", "se" }, user:class_names(user.node.y))
    assert.same({ { 0.5, 1, 2 }, { 10, 30, 30 } }, { has.edge.price:totable(), has.edge.time:totable() })
    contains(report, 'no edge for 1 row whose "friend" is empty', "order: node.time: plain numbers")
    importing.assert_runs(data)
  end)

  it("gives the bytes that the flags give, and so does a Lua table", function()
    local folder = folder_of([[
nodes: { order: { file: orders, id: id, columns: { x: total, y: user } } }
edges: { order:has:item: { file: lines, ends: [order, item], columns: { price: price } } }
splits: { order/test: rest, order/valid: 0.33, order/train: 34%, has/test: 0.34 }
seed: 3
undirected: true
]])
    local flags = "--relation order:has:item=$lines --edge price=$lines@price --node order/x=$orders@total --seed 3 "
      .. "--node order/y=$orders@user --split order/train=0.34 --split order/valid=0.33 --split order/test=rest "
      .. "--edge-split test=0.34 --undirected"
    local expected = importing.checksums((select(3, importing.run(flags, folder))))
    assert.same(expected, importing.checksums((select(3, importing.run("--schema $s", folder)))))
    local given, out = require("gengine.config.yaml").load(folder .. "s"), support.path("out")
    given.nodes.order.file, given.edges["order:has:item"].file = folder .. "orders", folder .. "lines"
    command.from_schema(given, out)
    assert.same(expected, importing.checksums(out))
  end)

  it("gives the same bytes in little memory", function()
    local orders, lines = { "id,user,total,at\n" }, { "order,item,price\n" }
    for i = 1, 20000 do
      orders[i + 1] = ("%d,%s,%d.5,%d\n"):format(i * 7919 % 20011, ({ "al", "bo", "", "zed" })[i % 4 + 1], i, i)
      lines[i + 1] = ("%d,%d,%d\n"):format(i, i % 50, i)
    end
    local schema = shop_with("x: total", "x: [total, {one_hot: user}]") .. "dangling: drop\n"
    local changes = { orders = table.concat(orders), lines = table.concat(lines) }
    local data, _, roomy = run(schema, changes)
    local _, report, tight = run(schema, changes, "--memory 1M")
    contains(report, "out of core", "5,000 keys")
    assert.same(importing.checksums(roomy), importing.checksums(tight))
    local node = data.types.order:find_nodes(19997 * 7919 % 20011)
    assert.same({ { 19997.5, 0, 1, 0 } }, data.types.order.node.x:take({ node }):totable())
  end)

  it("lets each table have its own text options", function()
    local schema = shop_with("file: users,", 'file: users, separator: "::", encoding: cp1252, missing: [-1, none],')
    schema = schema:gsub("lines, ends: %b[], columns: %b{}", "lines, header: false, ends: [1, 0], columns: { p: 2 }")
    local users = "Our users\n\nname::age::land::friend\nal::-1::NA::none\nbo::20::Espa\241a::al\n"
    local data = run(schema, { users = users, lines = "100;5;0,5\n200;9;1\n" })
    local user = data.types.user
    assert.same({ "NA", "España" }, user:class_names(user.node.y))
    assert.same({ { 0 }, { 1 } }, user.node.x:eq(user.node.x):totable())
    assert.same({ "bo>al", "5>100 9>200" }, { edges(data, "friend"), edges(data, "has") })
    assert.same({ 0.5, 1 }, data.types.has.edge.p:totable())
  end)

  it("knows a missing number with zeros after it, as pandas writes one", function()
    local users = "name,age,land,friend\nal,-1.0,-1.0,\nbo,-10.0,-1,\n"
    local user = run(
      shop_with("file: users,", "file: users, missing: [-1],"):gsub("y: land", "y: {column: land, dtype: text}"),
      { users = users }
    ).types.user
    assert.same({ { { 0 }, { 1 } }, { 0, -1 } }, { user.node.x:eq(user.node.x):totable(), user.node.y:totable() })
  end)

  it("makes no edge of an empty key, even if the least integer is an id", function()
    local schema = "nodes: { a: { file: t, id: id, keys: { k: a } } }"
    assert.equal(1, run(schema, { t = "id,k\n-9223372036854775808,\n1,1\n" }).types.k.graph.edge_count)
  end)

  it("knows a dangling key where a flag gives a type more nodes than rows", function()
    local schema = "nodes: { a: { file: t, id: id, keys: { k: a } } }"
    local folder = folder_of(schema, { t = "id,k\n0,1\n2,0\n" })
    importing.refuses("--schema $s --nodes a=3", folder, "1 key that no row of a has as its id, the first being 1")
    assert.equal(1, importing.run("--schema $s --nodes a=3 --dangling drop", folder).types.k.graph.edge_count)
  end)

  it("finds a heading whatever it holds, and numbers the rows of a table without ids", function()
    local schema = 'nodes:\n  a: { file: t, columns: { x: [2020, "b, c"] }, keys: { k: b } }\n  b: {}\n'
    local data = run(schema, { t = 'k,"b, c",2020\n8,1,2\n6,3,4\n' })
    assert.same({ "0>8 1>6", { { 2, 1 }, { 4, 3 } } }, { edges(data, "k"), data.types.a.node.x:totable() })
  end)

  it("makes a relation symmetric, and the others undirected", function()
    local data = run(SHOP .. "symmetric: [friend]\nundirected: true\n")
    assert.same({ "cy>al bo>al al>cy al>bo", "100>5 200>9 100>9" }, { edges(data, "friend"), edges(data, "rev_has") })
    assert.same({ 10, 30, 30 }, data.types.rev_has.edge.time:totable())
  end)

  it("takes further flags", function()
    local data = run(SHOP, { more = "id,w\n200,2\n100,1\n" }, "--node item/x=$more --dtype user/x=f16")
    assert.same({ { 1, 2 }, "f16" }, { data.types.item.node.x:totable(), data.types.user.node.x.dtype })
  end)
end)

describe("text among features", function()
  it("is refused with advice", function()
    for _, listed in ipairs({ "[age, land]", "[land]", "land" }) do
      refuses(shop_with("[age]", listed), nil, "users: line 2", '"se" in column "land"', "{one_hot: NAME}")
    end
  end)

  it("is one-hot when asked, with zeros for a missing value", function()
    local data, report = run(shop_with("[age]", "[{one_hot: land}, age, {one_hot: friend}]"))
    assert.same({ { 1, 0, 10, 0 }, { 0, 1, 20, 1 }, { 0, 1, 30, 1 } }, data.types.user.node.x:totable())
    assert.equal("f32", data.types.user.node.x.dtype)
    contains(report, 'features 0 to 1 are one-hot, with one for each value of "land"')
    report = select(2, run(shop_with("[age]", "[{one_hot: land}, age]"), { users = TABLES.users .. "di,,se,,no\n" }))
    contains(report, "NaN for 1 missing value")
  end)
end)

describe("a schema's time", function()
  local function times(...)
    local data = run(SHOP, { orders = ("id,user,total,at\n5,al,1,%s\n9,al,1,%s\n"):format(...) })
    return data.types.order.node.time, data.types.has.edge.time
  end

  it("loses no digit", function()
    local own, fetched = times("2678300.01", "2678300.02")
    assert.same({ { 2678300.01, 2678300.02 }, 2678300.02 }, { own:totable(), fetched[2] })
    fetched = select(2, times("1700000000123456789", "1700000000123456788"))
    assert.equal("1700000000123456788LL", tostring(fetched:view({ raw = true })[1]))
    support.fails(function()
      times("1700000000.123456789", "1")
    end, "more digits than f64 holds")
  end)

  it("never becomes classes", function()
    support.fails(function()
      times("noon", "dusk")
    end, 'column "at"', "date_format")
  end)

  it("comes through a chain of keys, and through a key that is no end", function()
    local schema = [[
nodes:
  order: { file: orders, id: id, columns: { time: at, y: user } }
  line: { file: l, id: id, keys: { order: order }, columns: { time: { from: order }, who: { from: order, column: y } } }
  a_note: { file: n, keys: { line: line }, columns: { time: { from: line } } }
edges:
  person:signs:person: { file: n, ends: [by, for], keys: { line: line }, columns: { time: { from: line } } }
]]
    local data = run(schema, { l = "id,order\n2,5\n1,9\n", n = "line,by,for\n2,a,b\n1,b,c\n2,c,a\n" })
    assert.same({ 10, 30, 10 }, data.types.a_note.node.time:totable())
    assert.same({ 10, 30, 10 }, data.types.signs.edge.time:totable())
    assert.same({ "bo", "al" }, data.types.line:class_names(data.types.line.node.who, "node.who"))
    refuses(schema, { l = "id,order\n2,5\n1,\n", n = "line,by,for\n" }, "row 2", '"order" leads to no row', "no time")
    refuses(shop_with("y: land", "time: { from: friend }"), nil, "comes from itself")
    refuses(shop_with("time: at", "when: at"), nil, "leads to the type order", 'unknown column "time"')
  end)
end)

describe("a schema's splits", function()
  it("come from a column or a file", function()
    local data = run(SHOP .. "splits: { user/train: { column: is_new }, user/test: ids }\n", { ids = "al\n" })
    assert.same({ { 1, 2 }, { 0 } }, { data.types.user.split.train:totable(), data.types.user.split.test:totable() })
  end)

  it("give the latest nodes or edges to test", function()
    local data = run(SHOP .. "splits: { order/test: { share: 0.33, by: time }, has/test: { share: 0.67, by: time } }\n")
    local order, has = data.types.order, data.types.has
    assert.same({ { 0, 1 }, { 2 } }, { order.split.train:totable(), order.split.test:totable() })
    assert.same({ { 0 }, { 1, 2 } }, { has.edge_split_ids.train:totable(), has.edge_split_ids.test:totable() })
    assert.equal(3, has.edge_count)
  end)

  it("by time are a flag too, and leave out unlabelled nodes", function()
    local files = { e = "0 1\n2 3\n", n = "id,t,y\n0,40,1\n1,50,\n2,30,0\n3,10,1\n" }
    local line = "--edges $e --node t=$n@t --node y=$n@y --split-by t --split valid=0.33 --split test=0.33"
    local split = importing.run(line, files).split
    assert.same({ { 3 }, { 2 }, { 0 } }, { split.train:totable(), split.valid:totable(), split.test:totable() })
    importing.refuses(line .. " --split other=0.1", files, "node splits by time are train, valid and test")
  end)
end)

describe("keys that point at no row", function()
  local STRAYS = { lines = "order,item,price\n5,100,0.5\n6,200,1\n,200,3\n9,100,2\n-1,100,4\n" }

  it("are counted and refused", function()
    refuses(SHOP, STRAYS, "lines", '"order" has 2 keys that no row of order has', "6 in row 2", "dangling: drop")
    refuses(SHOP, { orders = TABLES.orders .. "8,zed,1,1\n" }, "orders", "1 key", '"zed" in row 4')
    refuses(SHOP, { orders = TABLES.orders .. "8,Al,1,1\n" }, '"al" differs from it only in case')
  end)

  it("are dropped with their edges' data when asked", function()
    local dropping = shop_with("file: lines,", "file: lines, dangling: drop,")
    for _, case in ipairs({ { dropping }, { SHOP, "--dangling drop" } }) do
      local data, report = run(case[1], STRAYS, case[2])
      local has = data.types.has.edge
      assert.same(
        { "5>100 9>100", { 0.5, 2 }, { 10, 30 } },
        { edges(data, "has"), has.price:totable(), has.time:totable() }
      )
      assert.equal(3, data.types.order.node_count)
      contains(report, "warning", "2 keys", "dropped", 'no edge for 1 row whose "order" is empty')
    end
  end)
end)

describe("a bad table or schema", function()
  it("is named with its column and row, and leaves an old data set whole", function()
    local out = select(3, run(SHOP))
    local before = importing.checksums(out)
    for text, expected in pairs({
      [TABLES.orders .. "5,al,1,1\n"] = 'orders: row 4: the id 5 in the column "id" comes a second time, after row 2',
      [TABLES.orders .. ",al,1,1\n"] = 'orders: line 5: "" in column "id"',
      [TABLES.orders:gsub("total", "totals")] = 'orders: line 1: unknown column "total": did you mean "totals"?',
      [""] = "orders is empty",
      [TABLES.orders .. "8,al\n"] = "orders: line 5: expected 4 fields",
    }) do
      support.fails(function()
        importing.command("import", out .. " --force --schema $s", folder_of(SHOP, { orders = text }))
      end, expected)
    end
    assert.same(before, importing.checksums(out))
    assert.equal(3, ge.dataset(out).types.order.node_count)
    assert.is_true(require("gengine.dataset.store").verify(out) > 0)
  end)

  it("is refused with the key at fault", function()
    for _, case in ipairs({
      { "keys: { user", "key: { user", "s:3: unknown option", 'did you mean "nodes.order.keys"' },
      { "user: user }", "user: usr }", "nodes.order: keys.user", 'did you mean "user"' },
      { "order:has:item", "ordr:has:item", 'did you mean "order"', "`ordr: {}`" },
      { "order:has:item", "has", "edges.has", "such as user:rates:movie" },
      { "ends: [order, item], ", "", "ends: [COLUMN, COLUMN]" },
      { "id: name, ", "", "user has no id" },
      { "from: order", "from: price", 'unknown key "price"' },
      { "[age]", "[[age]]", "s:2: nodes.user.columns.x must be" },
      { "file: users", "file: nobody", "nodes.user", "no such file" },
    }) do
      refuses(shop_with(case[1], case[2]), nil, unpack(case, 3))
    end
    refuses("nodes: { user: { file: users, id: name } }", nil, "has no edges")
  end)
end)

describe("the example schemas", function()
  for name, counts in pairs({ chinook = { 15607, 11, 33244 }, f1 = { 99559, 13, 232530 } }) do
    it("import " .. name .. " with its published counts", function()
      local source = support.data(name, pending)
      if not source then
        return
      end
      local folder = importing.folder({ s = support.read(("examples/schemas/%s.yaml"):format(name)) })
      support.succeeds(("ln -s %s/*.csv %s"):format(support.quote(source), folder))
      local data, found = importing.run("--schema $s", folder), { 0, 0, 0 }
      for _, node_type in ipairs(data.node_types) do
        found[1] = found[1] + data.types[node_type].node_count
      end
      for _, edge_type in ipairs(data.edge_types) do
        found[2], found[3] = found[2] + 1 / 2, found[3] + data.types[edge_type].edge_count / 2
      end
      assert.same(counts, found)
      -- The first invoice is of 2021-01-01, and the first result of the race on 2008-03-16.
      local timed = data.types[name == "f1" and "result" or "invoice_line"]
      assert.equal((name == "f1" and 1205625600 or 1609459200) * 1e6, timed.node.time[0])
      assert.equal("us", timed.time_units["node.time"])
    end)
  end
end)
