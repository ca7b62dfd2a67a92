-- Each file in this folder maps names to snippets that assert their own results. A name starts with
-- the binding that the snippet is for, and may go on after a comma.

local check = require "check"

local function record(n) return {n = n, text = ("x"):rep(50)} end

local function later(n)
  return function()
    task.sleep(0.0001)
    return record(n)
  end
end

local function forever() task.sleep(math.huge) end

local function fail() error(record(0)) end

return {
  ["task.spawn"] = function() check.equal(task.spawn(record, 1):join(), record(1)) end,
  ["task.spawn, of a coroutine with many values"] = function()
    local t = task.spawn(coroutine.create(function(...) return ... end), ("x"):rep(99):byte(1, -1))
    check.equal(select("#", t:join()), 99)
  end,
  ["task.spawn, never joined"] = function() for n = 1, 3 do task.spawn(later(n)) end end,
  ["Task:join"] = function()
    local t = task.spawn(later(1))
    local other = task.spawn(t.join, t)
    check.equal({t:join(), other:join()}, {record(1), record(1)})
  end,
  ["Task:join, with an error"] = function()
    local t = task.spawn(fail)
    check.equal({pcall(t.join, t)}, {false, record(0)})
  end,
  ["Task:join, with a timeout"] = function()
    local t <close> = task.spawn(forever)
    check.equal({t:join(0.0001)}, {nil, "timeout"})
  end,
  ["Task:cancel"] = function()
    local cleaned
    local t = task.spawn(function()
      local _ <close> = setmetatable({}, {__close = function() cleaned = later(1)() end})
      forever()
    end)
    task.yield()
    t:cancel()
    check.raises("cancelled", t.join, t)
    while not cleaned do task.sleep(0.0001) end
    check.equal(cleaned, record(1))
  end,
  ["Task:status"] = function()
    local t = task.spawn(record)
    check.equal(t:status(), "running")
    t:join()
    check.equal({t:status(), type(tostring(t))}, {"done", "string"})
  end,
  ["task.sleep"] = function()
    task.sleep(0.0001)
    check.equal(("ab"):gsub(".", function(c) return later(c)().n:upper() end), "AB")
  end,
  ["task.yield"] = function()
    local made
    task.spawn(function() made = record(1) end)
    task.yield()
    check.equal(made, record(1))
  end,
  ["task.now"] = function() check.equal(math.type(task.now()), "float") end,
  ["task.timeout"] = function() check.equal({task.timeout(100, later(1))}, {true, record(1)}) end,
  ["task.timeout, which passes"] = function()
    check.equal({task.timeout(0.0001, forever)}, {false, "timeout"})
  end,
  ["task.all"] = function() check.equal(task.all{later(1), later(2)}, {record(1), record(2)}) end,
  ["task.all, with an error"] = function()
    check.equal({pcall(task.all, {forever, fail})}, {false, record(0)})
  end,
  ["task.race"] = function() check.equal(task.race{forever, later(1), forever}, record(1)) end,
  ["task.every"] = function()
    local ticks = channel.new()
    local _ <close> = task.every(0.0001, function() ticks:send(record(1)) end)
    check.equal({ticks:recv(), (ticks:recv())}, {record(1), record(1)})
  end,
  ["task.lock"] = function() check.equal(type(tostring(task.lock())), "string") end,
  ["Lock:acquire"] = function()
    local lock = task.lock()
    local _ <close> = lock:acquire()
    check.equal({task.spawn(lock.acquire, lock, 0.0001):join()}, {nil, "timeout"})
  end,
  ["Lock:release"] = function()
    local lock = task.lock()
    lock:acquire()
    lock:release()
    check.equal(pcall(lock.release, lock), false)
  end,
  ["Lock:with"] = function()
    local lock = task.lock()
    local function locked() return lock:with(later(1)) end
    check.equal(task.all{locked, locked, locked}, {record(1), record(1), record(1)})
  end,
}
