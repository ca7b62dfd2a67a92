local check = require "check"
local equal = check.equal

local function long(c) return c:rep(50) end

local function nap(...)
  task.sleep(0.0001)
  return ...
end

return {
  assert = function() check.raises("assertion failed", assert, false) end,
  error = function() check.raises("base.lua", function() error(long "e") end) end,
  collectgarbage = function()
    equal({collectgarbage(), type(collectgarbage("step"))}, {0, "boolean"})
    equal(collectgarbage("incremental"), "incremental")
  end,
  getmetatable = function() equal({getmetatable("").__index, getmetatable({})}, {string}) end,
  setmetatable = function()
    equal(json.encode(setmetatable(json.array(), {})), "[]")
    check.raises("__gc", setmetatable, {}, {__gc = true})
  end,
  ipairs = function() for i, v in ipairs{"a"} do equal({i, v}, {1, "a"}) end end,
  pairs = function() for k, v in pairs{a = 1} do equal({k, v}, {"a", 1}) end end,
  next = function() equal({next{a = 1}}, {"a", 1}) end,
  rawequal = function() equal(rawequal({}, {}), false) end,
  rawget = function() equal(rawget({1}, 1), 1) end,
  rawlen = function() equal(rawlen{1}, 1) end,
  rawset = function() equal(rawset({}, "a", 1), {a = 1}) end,
  select = function() equal({select(2, 1, 2)}, {2}) end,
  tonumber = function() equal(tonumber("z", 36), 35) end,
  tostring = function()
    equal(tostring(setmetatable({}, {__tostring = function() return nap(long "t") end})), long "t")
  end,
  type = function() equal(type(json.null), "userdata") end,
  load = function()
    equal(load("return {x}", "=chunk", "t", {x = 1})(), {1})
    check.contains(select(2, load("return {")), "near <eof>")
  end,
  ["load, from a reader"] = function()
    local pieces = {"}", "{1", "return "}
    equal(load(function() return nap(table.remove(pieces)) end)(), {1})
  end,
  pcall = function()
    equal({pcall(function()
      local _ <close> = setmetatable({}, {__close = function() nap(long "c") end})
      error(nap{1})
    end)}, {false, {1}})
  end,
  xpcall = function()
    equal({xpcall(error, function(problem) return {nap(problem)} end, {1})}, {false, {{1}}})
  end,
  require = function()
    equal({require "slow"}, {{loaded = true}, "slow.lua"})
    check.raises("absent", require, "absent")
  end,
  ["require, by two tasks"] = function()
    local function get() return require "slow" end
    local both = task.all{get, get}
    equal(rawequal(both[1], both[2]), true)
  end,
  ["require, from the Lua path"] = function()
    package.loaded.check = nil
    equal(type(require("check").equal), "function")
  end,
  ["debug.traceback"] = function()
    check.contains(debug.traceback(long "m"), "base.lua")
    check.contains(debug.traceback(coroutine.create(nap)), "stack traceback")
  end,
  ["os.clock"] = function() equal(math.type(os.clock()), "float") end,
  ["os.date"] = function() equal({os.date("!%Y", 0), os.date("!*t", 0).day}, {"1970", 1}) end,
  ["os.difftime"] = function() equal(os.difftime(2, 1), 1.0) end,
  ["os.time"] = function() equal(math.type(os.time(os.date("*t"))), "integer") end,
  ["coroutine.create"] = function() equal(type(coroutine.create(nap)), "thread") end,
  ["coroutine.resume"] = function()
    local co = coroutine.create(nap)
    equal({coroutine.resume(co, {1})}, {true, {1}})
    equal({coroutine.resume(co)}, {false, "cannot resume dead coroutine"})
    equal(select("#", coroutine.resume(coroutine.create(string.byte), long "b", 1, -1)), 51)
    equal((coroutine.resume((coroutine.running()))), false)
  end,
  ["coroutine.yield"] = function()
    equal(coroutine.wrap(function() coroutine.yield(nap{1}) end)(), {1})
  end,
  ["coroutine.wrap"] = function()
    check.raises(long "w", coroutine.wrap(function() error(nap(long "w")) end))
  end,
  ["coroutine.close"] = function()
    local co = coroutine.create(function()
      local _ <close> = setmetatable({}, {__close = function() error(nap{1}) end})
      coroutine.yield()
    end)
    coroutine.resume(co)
    equal({coroutine.close(co)}, {false, {1}})
  end,
  ["coroutine.status"] = function() equal(coroutine.status(coroutine.create(nap)), "suspended") end,
  ["coroutine.running"] = function() equal(type(coroutine.running()), "thread") end,
  ["coroutine.isyieldable"] = function() equal(coroutine.wrap(coroutine.isyieldable)(), true) end,
}
