local core = require("gengine.core")
local ge = require("gengine")
local support = require("spec.support.helpers")

-- Runs a page's `sh` blocks and Lua scripts in order. A Lua block that begins with a file's name is saved under it.
local function run_page(page)
  local folder, root, ran = support.path(""), core.real_path("."), 0
  support.succeeds(("cd %s && ln -s %s/examples %s/configs ."):format(folder, root, root))
  for language, code in support.read(page):gmatch("```(%a*)\n(.-)```") do
    local name = language == "lua" and code:match("^%-%- (%S+%.lua)\n")
    if language == "lua" then
      support.write(folder .. (name or "script.lua"), code)
    end
    if language == "sh" or (language == "lua" and not name) then
      support.succeeds(
        ("cd %s && set -e\n%s"):format(folder, language == "sh" and code or "gengine run script.lua train.epochs=1")
      )
      ran = ran + 1
    end
  end
  return ran
end

describe("the docs", function()
  for page in support.succeeds("grep -lE '^```(sh|lua)$' README.md docs/*.md"):gmatch("[^\n]+") do
    it("have code that runs in " .. page .. " #slow", function()
      assert.is_true(run_page(page) > 0)
    end)
  end

  it("are as `make docs` writes them", function()
    for path, text in pairs(require("spec.support.reference")) do
      assert.equal(text, support.read(path))
    end
  end)

  it("name everything that the library exports", function()
    local text = support.succeeds("cat docs/*.md")
    for name in pairs(ge) do
      support.contains(text, "ge." .. name)
    end
  end)

  it("are right that presample and vip beat degree when the seeds are clustered #slow", function()
    local table_of_ten =
      support.succeeds("gengine run examples/cache_study.lua"):match("seeds clustered.-\n10%%(.-)\n20%%")
    local function steady(policy)
      return tonumber(table_of_ten:match(policy .. " +[%d.]+%%[^%%]-([%d.]+)%%"))
    end
    assert.is_true(math.min(steady("presample"), steady("vip"), steady("adaptive_policy.lua")) > steady("degree") + 15)
  end)
end)
