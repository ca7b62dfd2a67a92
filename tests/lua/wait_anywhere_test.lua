local check = require("check")
local test, equal, raises = check.test, check.equal, check.raises

-- Each place calls `wait` from inside, and gives "done".
local places = {
  pcall = function(wait) return select(2, pcall(function() wait() return "done" end)) end,
  generator = function(wait)
    return coroutine.wrap(function() wait() coroutine.yield("done") end)()
  end,
  sort = function(wait)
    local list = { "n", "e", "d", "o" }
    local rank = { d = 1, o = 2, n = 3, e = 4 }
    table.sort(list, function(a, b) wait() return rank[a] < rank[b] end)
    return table.concat(list)
  end,
  gsub = function(wait) return (("DONE"):gsub(".", function(c) wait() return c:lower() end)) end,
  tostring = function(wait)
    return tostring(setmetatable({}, { __tostring = function() wait() return "done" end }))
  end,
  index = function(wait)
    local list = setmetatable({}, { __index = function() wait() return "done" end })
    return table.concat(list, "", 1, 1)
  end,
  handler = function(wait) return select(2, xpcall(error, function() wait() return "done" end)) end,
  reader = function(wait)
    local pieces = { "return ", "'do", "ne'" }
    return load(function() wait() return table.remove(pieces, 1) end)()
  end,
  close = function(wait)
    local result
    local co = coroutine.create(function()
      local _ <close> = setmetatable({}, { __close = function() wait() result = "done" end })
      coroutine.yield()
    end)
    coroutine.resume(co)
    coroutine.close(co)
    return result
  end,
}

test("tasks wait in every place at once, through collections", function()
  local functions, expected, waits = {}, {}, 0
  for _ = 1, 5 do
    for _, place in pairs(places) do
      expected[#expected + 1] = "done"
      functions[#functions + 1] = function()
        return place(function()
          waits = waits + 1
          if waits % 40 == 0 then collectgarbage() end
          task.sleep(0.001)
        end)
      end
    end
  end
  equal(task.all(functions), expected)
end)

test("a wait in any place lets other tasks run, and can be timed out", function()
  for name, place in pairs(places) do
    local c = channel.new()
    local feeder = task.spawn(function() while c:send(true) do end end)
    equal({ name, place(function() assert(c:recv()) end) }, { name, "done" })
    c:close()
    feeder:join()
    local finished, reason = task.timeout(0.002, place, function() task.sleep(60) end)
    equal({ name, finished, reason }, { name, false, "timeout" })
  end
end)

test("a wait inside gsub does not cut the next sleep short", function()
  local _ = ("a"):gsub(".", function() task.sleep(0.01) end)
  local start = task.now()
  task.sleep(1)
  assert(task.now() - start >= 1)
end)

test("a wait inside a generator suspends the task, not the generator", function()
  equal(coroutine.wrap(function() task.sleep(0.01) coroutine.yield(5) end)(), 5)
end)

test("a generator that computes for many slices yields its own value", function()
  equal(coroutine.wrap(function()
    local stop = os.clock() + 0.03
    while os.clock() < stop do end
    coroutine.yield(42)
  end)(), 42)
end)

test("a module whose top level sleeps loads once for two tasks", function()
  local loads = 0
  function package.preload.sleepy()
    loads = loads + 1
    task.sleep(0.01)
    return {}
  end
  local function get() return (require("sleepy")) end
  local both = task.all({ get, get })
  assert(type(both[1]) == "table" and both[1] == both[2])
  equal(loads, 1)
end)

test("to the script, a task's coroutine is like Lua's main one", function()
  local own, is_main = coroutine.running()
  equal({ is_main, coroutine.isyieldable(), coroutine.status(own) }, { true, false, "running" })
  raises("outside a coroutine", coroutine.yield)
  task.spawn(function()
    equal(coroutine.status(own), "normal")
    equal(coroutine.isyieldable(own), false)
    equal({ coroutine.resume(own) }, { false, "cannot resume non-suspended coroutine" })
    raises("cannot close", coroutine.close, own)
  end):join()
  equal(coroutine.wrap(function() return coroutine.isyieldable() end)(), true)
end)

test("a coroutine that the script has seen never serves another task", function()
  local seen = task.spawn(coroutine.running):join()
  assert(task.spawn(coroutine.running):join() ~= seen)
  equal(coroutine.status(seen), "dead")
  equal({ coroutine.resume(seen) }, { false, "cannot resume dead coroutine" })
end)

test("a generator in the middle of a wait cannot be resumed or closed", function()
  local co = coroutine.create(task.sleep)
  local t = task.spawn(coroutine.resume, co, 0.01)
  task.yield()
  equal(coroutine.status(co), "normal")
  equal({ coroutine.resume(co) }, { false, "cannot resume non-suspended coroutine" })
  raises("cannot close a normal", coroutine.close, co)
  equal(t:join(), true)
end)

test("parked stacks have a limit, and waits work again below it", function()
  for _, wait in ipairs({ task.yield, function() task.timeout(60, task.yield) end }) do
    local functions, refused = {}, 0
    for i = 1, 1010 do
      functions[i] = function()
        local ok, problem = pcall(coroutine.wrap(wait))
        if ok then return end
        check.contains(problem, "the limit is 1000 for a script")
        refused = refused + 1
      end
    end
    task.all(functions)
    equal(refused, 10)
  end
end)
