-- Recursion without end, and work at great depth.

local function overflows(name, f, says)
  return { name, kind = "runtime", says = says or "stack overflow", run = function() f() end }
end

local function through(event, trigger)
  return overflows(event, function()
    local meta = {}
    meta[event] = function(t) return (trigger(t, setmetatable({}, meta))) end
    trigger(setmetatable({}, meta), setmetatable({}, meta))
  end)
end

-- Wide frames, so that the million slots of a stack take less than the smallest limit here.
local function lua_calls()
  return 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, lua_calls()
end

local function substitute() return (("x"):gsub(".", substitute)) end
local function sort() table.sort({ 1, 2 }, sort) end
local function resume() return coroutine.wrap(resume)() end
local function protect() error(select(2, pcall(protect)), 0) end
local function read() assert(load(read)) end
local function nest() task.all({ nest }) end
local function time() task.timeout(60, time) end

local function close()
  local _ <close> = setmetatable({}, { __close = close })
end

local function nested(depth)
  local t = {}
  for _ = 1, depth do t = { t } end
  return t
end

local function compile(source) return function() assert(load(source, "=deep")) end end

-- A call that runs `f` under very many frames.
local function at_depth(bytes, f)
  local function down(n)
    if n == 0 then f() end
    down(n - 1)
  end
  return down, math.min(150000, bytes // 512)
end

-- 150 times `f`, and then the rest.
local function repeated(f, ...)
  local arguments = table.pack(...)
  for i = 1, 150 do table.insert(arguments, i, f) end
  return table.unpack(arguments, 1, arguments.n + 150)
end

return {
  { "Lua calls", kind = "runtime", says = "stack overflow", cause = "copy", run = lua_calls },
  { "stacks of failed coroutines", kind = "memory", cause = "collection", run = function()
    local kept = {}
    for i = 1, math.huge do
      kept[i] = coroutine.create(lua_calls)
      coroutine.resume(kept[i])
    end
  end },
  { "overflows that are caught", cause = "copy", call = function()
    return pcall, lua_calls
  end },
  { "growing varargs", run = function()
    local function f(...) return f(1, ...) end
    f()
  end },
  overflows("gsub callbacks", substitute),
  overflows("comparators", sort),
  overflows("coroutines", resume),
  overflows("pcall", protect),
  overflows("readers", read),
  overflows("__close", close),
  through("__index", function(t) return t.x end),
  through("__newindex", function(t) t.x = 1 end),
  through("__add", function(t) return t + 1 end),
  through("__concat", function(t) return t .. "" end),
  through("__eq", function(t, other) return t == other end),
  through("__lt", function(t) return t < t end),
  through("__len", function(t) return #t end),
  through("__tostring", function(t) return ("%s"):format(t) end),
  through("__pairs", pairs),
  overflows("message handlers", function()
    local function handler() error("again") end
    error(select(2, xpcall(error, handler)), 0)
  end, "error in error handling"),
  overflows("modules", function()
    setmetatable(package.preload, { __index = function(_, name)
      return function() return (name:gsub(".+", function() return require(name .. "x") end)) end
    end })
    require("x")
  end),
  overflows("task.all", nest, "nested more than"),
  overflows("task.timeout", time, "nested more than"),
  overflows("patterns", function()
    string.find(("a"):rep(1000), ("a?"):rep(1000))
  end, "pattern too complex"),
  overflows("parentheses", compile("return " .. ("("):rep(1e5))),
  overflows("blocks", compile(("do "):rep(1e5))),
  overflows("functions", compile(("return function() "):rep(1e4)), "overflow"),
  overflows("constructors", compile("return " .. ("{"):rep(1e5))),
  overflows("json.decode", function() json.decode(("["):rep(1e5)) end, "deep"),
  overflows("json.encode", function() json.encode(nested(1e4)) end, "deep"),
  { "a nested result", kind = "value", says = "deep", run = function() return nested(1e4) end },

  { "a traceback from a deep level", cause = "copy", call = function(bytes)
    local level = math.min(150000, bytes // 512) - 100
    return at_depth(bytes, function() while true do debug.traceback("", level) end end)
  end },
  { "errors caught at depth", cause = "copy", call = function(bytes)
    return at_depth(bytes, function() while true do pcall(error) end end)
  end },
  { "many open upvalues", cause = "collection", call = function(bytes)
    local function down(n)
      local a, b = n, n
      if n == 0 then error() end
      down(n - 1, function() return a, b end)
    end
    return pcall, down, math.min(100000, bytes // 1024)
  end },
  { "many values through nested pcalls", step = function(bytes)
    return repeated(pcall, type, table.unpack({}, 1, math.min(150000, bytes // 256)))
  end },
  { "a long error through nested coroutines", step = function(bytes)
    local message = ("x"):rep(bytes // 32)
    local function down(n)
      if n == 0 then error(message) end
      coroutine.wrap(down)(n - 1)
    end
    return pcall, down, 150
  end },
}
