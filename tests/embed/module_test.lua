-- What differs outside the daemon. The interpreter's main chunk runs this.

local check = require("check")
local test, equal, raises = check.test, check.equal, check.raises

local globals = {}
for name in pairs(_G) do globals[name] = true end
local luad = require("luad")
local task, channel, thread, json = luad.task, luad.channel, luad.thread, luad.json

local function on_close(f)
  return setmetatable({}, { __close = f })
end

test("the module sets no globals, and is made once", function()
  for name in pairs(_G) do assert(globals[name], name) end
  package.loaded.luad = nil
  assert(require("luad") == luad)
  equal(json.encode(json.decode('{"a":[],"b":{}}')), '{"a":[],"b":{}}')
end)

test("the main chunk waits anywhere, and tasks run meanwhile", function()
  local c, order = channel.new(), {}
  task.spawn(function() for i = 1, 3 do c:send(i) end end)
  equal(c:recv(), 1)
  equal(coroutine.wrap(function() coroutine.yield(c:recv()) end)(), 2)
  equal((("x"):gsub(".", function() return c:recv() end)), "3")
  task.spawn(function() order[#order + 1] = c:recv() end)
  task.yield()
  c:send("task")
  task.yield()
  order[#order + 1] = "main"
  equal(order, { "task", "main" })
  equal({ c:recv(0.001) }, { nil, "timeout" })
  equal({ task.timeout(0, math.max, 1, 2) }, { true, 2 })
end)

test("a deadlock is an error in the main chunk, which can go on", function()
  raises("deadlock: every task waits for another\n  the main task waits to receive", function()
    channel.new():recv()
  end)
  raises("deadlock", task.all, { function() channel.new():recv() end })
  local c = channel.new()
  local worker = thread.spawn("return (...):recv()", c)
  raises("deadlock", worker.join, worker)
  c:send(1)
  equal(worker:join(), 1)
end)

test("Lua's own pcall does not swallow a cancellation", function()
  local steps = {}
  local finished = task.timeout(0.001, function()
    local _ <close> = on_close(function()
      task.sleep(0.001)
      steps[#steps + 1] = select(2, pcall(error, "handler"))
    end)
    xpcall(pcall, type, coroutine.wrap(function() pcall(task.sleep, 60) end))
    steps[#steps + 1] = "survived"
  end)
  equal({ finished, steps }, { false, { "handler" } })
  equal(task.timeout(0.001, function()
    local _ <close> = on_close(function() while true do pcall(task.sleep, 60) end end)
    task.sleep(60)
  end), false)
end)

test("nor does a pcall between two coroutines, or after a handler has spawned", function()
  local function wait() task.sleep(60) end
  equal(task.timeout(0.001, coroutine.wrap(function()
    while true do pcall(coroutine.wrap(wait)) end
  end)), false)

  task.timeout(0.001, function()
    local _ <close> = on_close(function()
      pcall(function() for _ = 1, 9 do task.spawn(task.yield) end end)
    end)
    wait()
  end)
  task.sleep(0.001)
  local survived = false
  task.timeout(0.001, function() survived = pcall(wait) or true end)
  equal(survived, false)
end)

test("a task's coroutine cannot be touched", function()
  local co
  local t = task.spawn(function()
    co = coroutine.running()
    raises("outside a coroutine", coroutine.yield)
    task.sleep(0.001)
  end)
  task.yield()
  equal({ coroutine.resume(co) }, { false, "cannot resume non-suspended coroutine" })
  raises("cannot close", coroutine.close, co)
  t:join()
end)

test("a finalizer can close a channel and use coroutines, but cannot wait", function()
  local c, seen = channel.new(), nil
  setmetatable({}, { __gc = function()
    c:close()
    seen = { select(2, pcall(task.yield)), coroutine.resume(coroutine.create(type), 1) }
  end })
  collectgarbage()
  equal(seen, { "luad cannot be used in a finalizer", true, "number" })
  equal({ c:recv() }, { nil, "closed" })
end)

test("a worker has the whole standard library and the caller's paths", function()
  package.path = package.path .. ";/marked/?.lua"
  equal({ thread.spawn(function()
    local file <close> = assert(io.tmpfile())
    local has_globals = require("luad").task == _G.task
    return file:write("abc"):seek("cur"), package.path, package.cpath, has_globals
  end):join() }, { 3, package.path, package.cpath, true })
end)

test("workers that never wait do not hold each other up", function()
  local arrived, workers = channel.new(99), {}
  for i = 1, 9 do
    workers[i] = thread.spawn("local c = ... c:send(1) while #c < 9 do end", arrived)
  end
  for _, worker in ipairs(workers) do worker:join() end
  equal(#arrived, 9)
end)

-- A worker that reports its thread before, during and after waits, and then may fail.
local function report(out, fails)
  local modules = require("luad")
  local first, same = modules.thread.id(), true
  for _ = 1, 20 do
    modules.task.sleep(0.0002)
    same = same and modules.thread.spawn("return true"):join() and modules.thread.id() == first
  end
  out:send(same and first)
  assert(not fails, "the worker's side fails")
end

test("fork leaves the calling thread to the worker, with errors on either side", function()
  local own = thread.id()
  local both = { first = true, second = true }
  for _, fails in ipairs({ {}, { first = true }, { second = true }, both }) do
    local out, moved_to = channel.new(1), nil
    local ok, result = pcall(thread.fork, function()
      moved_to = thread.id()
      task.sleep(0.001)
      equal(thread.id(), moved_to)
      if fails.first then error(fails) end
      return "result"
    end, report, out, fails.second)
    equal({ ok, result }, { not fails.first, fails.first and fails or "result" })
    assert(moved_to ~= own)
    equal({ out:recv(0), thread.id() }, { own, own })
  end
end)

test("a nested fork pins the thread that its caller had moved to", function()
  local own, outer, inner = thread.id(), channel.new(1), channel.new(1)
  local second, third, back = thread.fork(function()
    return thread.id(), thread.fork(thread.id, report, inner), thread.id()
  end, report, outer)
  equal({ outer:recv(0), inner:recv(0), back, thread.id() }, { own, second, second, own })
  assert(second ~= own and third ~= own and third ~= second)
end)

test("the VM's other tasks run until the fork is over", function()
  local c = channel.new()
  local t = task.spawn(c.recv, c)
  thread.fork(function() end, "task.sleep(0.01); (...):send('late')", c)
  equal(t:join(0), "late")
end)

test("a side that fails is not hidden by the deadlock that follows", function()
  raises("the cause", thread.fork, function() error("the cause") end, "(...):recv()", channel.new())
end)

test("a fork in a task pins nothing", function()
  local own, out = thread.id(), channel.new(1)
  equal(task.spawn(thread.fork, thread.id, "(...):send(thread.id())", out):join(), own)
  assert(out:recv(0) ~= own)
end)
