-- Code that never ends, and never waits.

local function spin() while true do end end

-- Compiles `count` copies of `piece` in a row. No jump or call stands between them.
local function straight(head, piece, count, tail)
  return assert(load(head .. piece:rep(count) .. (tail or "")))
end

local function twins(size) return ("x"):rep(size), ("x"):rep(size) end

-- A table that is its own `event`, where looking for the second result compares it with a key.
local function chain(event, bytes)
  local key, twin = twins(bytes // 32)
  local t = { [key] = true }
  t[key] = nil
  return setmetatable(t, { [event] = t }), twin
end

return {
  { "while", run = spin },
  { "goto", run = function() ::again:: goto again end },
  { "numeric for", run = function() for _ = 1, math.huge do end end },
  { "generic for", run = function() for _ in rawlen, "" do end end },
  { "tail call", run = function() local function f() return f() end return f() end },
  { "caught by pcall", run = function() while true do pcall(spin) end end },
  { "in a coroutine", run = function()
    coroutine.wrap(function() coroutine.wrap(spin)() end)()
  end },
  { "after a coroutine", run = function() coroutine.wrap(type)("") spin() end },
  { "after closing a coroutine", run = function()
    coroutine.close(coroutine.create(type)) spin()
  end },
  { "resumed again and again", run = function()
    while true do coroutine.resume(coroutine.create(spin)) end
  end },
  { "in a comparator", run = function() table.sort({ 1, 2 }, spin) end },
  { "in a gsub callback", run = function() string.gsub("x", ".", spin) end },
  { "in a metamethod", run = function() return setmetatable({}, { __index = spin }).x end },
  { "in a module", run = function() package.preload.spin = spin require("spin") end },
  { "in a reader", run = function() while true do load(spin) end end },
  { "at the bottom of a deep recursion", cause = "copy", run = function(bytes)
    local function f(n) if n == 0 then spin() end f(n - 1) end
    f(math.min(400000, bytes // 256))
  end },
  { "tasks that yield", run = function()
    for _ = 1, 100 do task.spawn(function() while true do task.yield() end end) end
  end },
  { "tasks that spawn the next", run = function()
    local function relay() task.spawn(relay) end
    relay()
  end },
  { "tasks that pass a value", run = function()
    local c = channel.new()
    task.spawn(function() for _ in c:each() do end end)
    while true do c:send(1) end
  end },
  { "timeouts", run = function() while true do task.timeout(0.002, spin) end end },
  { "a timer without a pause", run = function() task.every(1e-9, spin) end },
  { "workers", run = function() for _ = 1, 8 do thread.spawn("while true do end") end end },
  { "children", run = function() while true do script.eval("while true do end") end end },
  { "in a VM of its own", isolated = true, run = spin },
  { "collections", cause = "collection", call = function() return collectgarbage end },

  { "lookups of a long key", step = function(bytes)
    local key, twin = twins(bytes // 128)
    return straight("local t, key, _ = ... ", "_ = t[key] ", 20000), { [key] = 1 }, twin
  end },
  { "assignments to a long key", step = function(bytes)
    local key, twin = twins(bytes // 128)
    return straight("local t, key = ... ", "t[key] = 1 ", 20000), { [key] = 1 }, twin
  end },
  { "comparisons with a long constant", step = function(bytes)
    local text = ("x"):rep(bytes // 32)
    local head = "local K <const> = '" .. text .. "' local s = ... "
    return straight(head, "if s == K then ", 150, ("end "):rep(150)), text
  end },
  { "remainders of distant floats", step = function()
    return straight("local a, b, _ = ... ", "_ = a % b ", 100000), 1e308, 3e-308
  end },
  { "loops with long numerals", step = function()
    return straight("local s = ... ", "for _ = 1, s do end ", 5000), ("0"):rep(60000)
  end },
  { "a chain of __index", step = function(bytes)
    return pcall, function(t, key) return t[key] end, chain("__index", bytes)
  end },
  { "a chain of __newindex", step = function(bytes)
    return pcall, function(t, key) t[key] = 1 end, chain("__newindex", bytes)
  end },
  { "a table that is its own __call", step = function()
    local t = {}
    return pcall, setmetatable(t, { __call = t })
  end },
  { "a chain of __concat", step = function(bytes)
    -- Each round joins the long string to a short one, and math.max gives the result back.
    local t = setmetatable({}, { __concat = math.max, __lt = rawlen })
    return straight("local s, t = ... return ", "t .. 'x' .. ", 90, "s"), ("x"):rep(bytes // 64), t
  end },

  { "a sleep without end", kind = "timeout", run = function() task.sleep(math.huge) end },
  { "a sleep caught by pcall", kind = "timeout", run = function()
    while true do pcall(task.sleep, 1) end
  end },
  { "tasks that wait for each other", kind = "deadlock", run = function()
    local c = channel.new()
    for _ = 1, 1000 do task.spawn(c.recv, c) end
  end },
}
