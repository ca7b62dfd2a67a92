local check = require("check")
local test, equal, raises = check.test, check.equal, check.raises

local function on_close(f)
  return setmetatable({}, { __close = f })
end

local function spin()
  while true do end
end

test("spawn returns before the task runs, and join gives all its results", function()
  local order = {}
  local t = task.spawn(function(a, b)
    order[#order + 1] = "task"
    return a + b, nil, "x"
  end, 2, 3)
  order[#order + 1] = "main"
  equal(t:status(), "running")
  equal(table.pack(t:join()), { 5, nil, "x", n = 3 })
  equal(table.pack(t:join()), { 5, nil, "x", n = 3 })
  equal(order, { "main", "task" })
  equal(t:status(), "done")
  equal(select("#", task.spawn(function() end):join()), 0)
  equal(select("#", task.spawn(table.unpack, {}, 1, 5000):join()), 5000)
end)

test("join raises the task's own error value", function()
  local problem = { code = 7 }
  local t = task.spawn(error, problem)
  local ok, caught = pcall(t.join, t)
  assert(not ok and caught == problem)
  equal(t:status(), "failed")
end)

test("join times out and can be tried again", function()
  local gate = channel.new()
  local t = task.spawn(gate.recv, gate)
  equal({ t:join(0) }, { nil, "timeout" })
  equal({ t:join(0.005) }, { nil, "timeout" })
  gate:send("go")
  equal(t:join(), "go")
end)

test("a task cannot join itself", function()
  local t
  t = task.spawn(function() t:join() end)
  raises("cannot join itself", t.join, t)
end)

test("spawn takes an unstarted coroutine, and only once", function()
  local co
  co = coroutine.create(function(x)
    task.sleep(0.001)
    return x, coroutine.running() == co
  end)
  local t = task.spawn(co, 4)
  raises("already started", task.spawn, co)
  equal({ coroutine.resume(co) }, { false, "cannot resume non-suspended coroutine" })
  equal({ t:join() }, { 4, true })
  equal(coroutine.status(co), "dead")
  raises("already started", task.spawn, co)
  raises("function or coroutine expected", task.spawn, 1)
end)

test("yield lets the other tasks run in order", function()
  local order = {}
  local function step(name)
    for i = 1, 2 do
      order[#order + 1] = name .. i
      task.yield()
    end
  end
  local a, b = task.spawn(step, "a"), task.spawn(step, "b")
  a:join()
  b:join()
  equal(order, { "a1", "b1", "a2", "b2" })
end)

test("no other task runs between two waits, however many slices that takes", function()
  local touched = false
  local t = task.spawn(function() touched = true end)
  local stop = os.clock() + 0.02
  while os.clock() < stop do assert(not touched) end
  t:join()
  assert(touched)
end)

test("sleepers wake in order of their deadlines", function()
  local order, tasks = {}, {}
  local start = task.now()
  for _, n in ipairs({ 3, 1, 2 }) do
    tasks[n] = task.spawn(function()
      task.sleep(start + 0.1 + n * 0.05 - task.now())
      order[#order + 1] = n
    end)
  end
  tasks[3]:join()
  equal(order, { 1, 2, 3 })
  assert(task.now() - start >= 0.249)
end)

test("sleep with a negative, NaN or infinite time", function()
  equal(select("#", task.sleep(-1)), 0)
  raises("NaN", task.sleep, 0 / 0)
  raises("number expected", task.sleep)
  local t = task.spawn(task.sleep, math.huge)
  equal({ t:join(0.02) }, { nil, "timeout" })
  t:cancel()
  raises("cancelled", t.join, t)
end)

test("a task cancelled before it starts never runs", function()
  local t = task.spawn(task.sleep, 60)
  t:cancel()
  raises("the task was cancelled", t.join, t)
  equal(t:status(), "cancelled")
  local ran = false
  t = task.spawn(function() ran = true end)
  t:cancel()
  pcall(t.join, t)
  equal(ran, false)
end)

test("cancellation passes through everything that catches errors", function()
  local function wait() task.sleep(60) end
  local catchers = {
    function() pcall(wait) end,
    function() xpcall(wait, function() error("the handler must not run") end) end,
    function() load(wait) end,
    function() coroutine.resume(coroutine.create(wait)) end,
    function() pcall(coroutine.wrap(wait)) end,
    function()
      local co = coroutine.create(function()
        local _ <close> = on_close(wait)
        coroutine.yield()
      end)
      coroutine.resume(co)
      coroutine.close(co)
    end,
    function()
      pcall(function()
        local _ <close> = on_close(function() error({}) end)
        wait()
      end)
    end,
  }
  for i, catcher in ipairs(catchers) do
    local survived = false
    local t = task.spawn(function()
      catcher()
      survived = true
    end)
    task.yield()
    t:cancel()
    raises("the task was cancelled", t.join, t)
    equal({ i, survived }, { i, false })
  end
end)

test("<close> handlers of a cancelled task can wait and use pcall", function()
  local steps = {}
  local t = task.spawn(function()
    local _ <close> = on_close(function(_, why)
      task.sleep(0.001)
      steps[#steps + 1] = why
      steps[#steps + 1] = select(2, pcall(error, "caught"))
      steps[#steps + 1] = select(2, task.timeout(5, string.upper, "nested"))
    end)
    coroutine.resume(coroutine.create(function()
      local _ <close> = on_close(function() steps[#steps + 1] = "coroutine" end)
      task.sleep(60)
    end))
  end)
  task.yield()
  t:cancel()
  pcall(t.join, t)
  equal(steps, { "coroutine", "cancelled", "caught", "NESTED" })
end)

test("handlers that never end are stopped after the grace period", function()
  local function stubborn(handler)
    return task.spawn(function()
      local _ <close> = on_close(handler)
      local _ <close> = on_close(handler)
      task.sleep(60)
    end)
  end
  local tasks = {
    stubborn(function() task.sleep(60) end),
    stubborn(function() channel.new():recv() end),
    stubborn(function() while true do pcall(spin) end end),
  }
  task.yield()
  for _, t in ipairs(tasks) do t:cancel() end
  for _, t in ipairs(tasks) do raises("the task was cancelled", t.join, t) end
end)

test("a task that cancels itself stops at once", function()
  local t, survived
  t = task.spawn(function()
    t:cancel()
    survived = true
  end)
  raises("cancelled", t.join, t)
  equal(survived, nil)
end)

test("a <close> handle cancels its task", function()
  local t = task.spawn(task.sleep, 60)
  do local _ <close> = t end
  raises("cancelled", t.join, t)
end)

test("timeout gives results, raises errors, and interrupts waiting and computing", function()
  equal({ task.timeout(5, math.max, 1, 2) }, { true, 2 })
  equal({ task.timeout(5, function() end) }, { true })
  raises("boom", task.timeout, 5, error, "boom")
  equal({ task.timeout(0.005, task.sleep, 60) }, { false, "timeout" })
  equal({ task.timeout(0, task.sleep, 60) }, { false, "timeout" })
  equal({ task.timeout(0.005, spin) }, { false, "timeout" })
  equal({ task.timeout(0.005, function() while true do pcall(spin) end end) }, { false, "timeout" })
end)

test("an outer timeout reaches the innermost task, whose handlers run first", function()
  local order = {}
  local function layer(name, f)
    return function()
      local _ <close> = on_close(function() order[#order + 1] = name end)
      f()
    end
  end
  local inner = layer("inner", spin)
  local outer = layer("outer", function() task.timeout(60, task.all, { inner }) end)
  equal({ task.timeout(0.05, outer) }, { false, "timeout" })
  equal(order, { "inner", "outer" })
  equal({ task.timeout(60, task.timeout, 0.005, spin) }, { true, false, "timeout" })
end)

test("nesting has a limit", function()
  local function nest() task.timeout(60, nest) end
  raises("nested more than 200 deep", nest)
end)

test("all keeps order, and cancels the rest on an error", function()
  equal(task.all({}), {})
  equal(
    task.all({
      function() task.sleep(0.005) return "slow", "ignored" end,
      function() end,
      function() return "quick" end,
    }),
    { "slow", nil, "quick" }
  )
  local closed = false
  raises("boom", task.all, {
    function()
      local _ <close> = on_close(function() closed = true end)
      task.sleep(60)
    end,
    function() error("boom") end,
  })
  equal(closed, true)
  raises("item 2 is number", task.all, { print, 1 })
  raises("a list of functions", task.all, { named = print })
end)

test("race gives the winner's results", function()
  equal({ task.race({ function() task.sleep(60) end, function() return 1, 2 end }) }, { 1, 2 })
  raises("boom", task.race, { function() task.sleep(60) end, function() error("boom") end })
  raises("empty", task.race, {})
end)

test("every repeats until cancelled, and its runs never overlap", function()
  local inside, runs, enough = false, 0, channel.new(1)
  local ticker = task.every(0.001, function()
    assert(not inside)
    inside = true
    task.sleep(0.003)
    inside = false
    runs = runs + 1
    if runs == 3 then enough:send(true) end
  end)
  enough:recv()
  ticker:cancel()
  raises("cancelled", ticker.join, ticker)
  raises("positive number", task.every, 0, print)
  raises("function expected", task.every, 1)
end)

test("a lock admits one task at a time, in order", function()
  local lock, order, tasks = task.lock(), {}, {}
  for i = 1, 3 do
    tasks[i] = function()
      return lock:with(function(n)
        order[#order + 1] = "in" .. n
        task.sleep(0.001)
        order[#order + 1] = "out" .. n
        return n
      end, i)
    end
  end
  equal(task.all(tasks), { 1, 2, 3 })
  equal(order, { "in1", "out1", "in2", "out2", "in3", "out3" })
end)

test("a lock's mistakes raise, and a cancelled holder lets go", function()
  local lock = task.lock()
  raises("does not hold", lock.release, lock)
  local holder = task.spawn(function()
    lock:acquire()
    raises("already holds", lock.acquire, lock)
    task.sleep(60)
  end)
  task.yield()
  equal({ lock:acquire(0.001) }, { nil, "timeout" })
  raises("does not hold", lock.release, lock)
  holder:cancel()
  do local _ <close> = assert(lock:acquire(5)) end
  equal(lock:acquire(0), lock)
end)
