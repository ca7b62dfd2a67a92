local check = require "check"

local function echo(...) return ... end

return {
  ["thread.spawn"] = function()
    check.equal({thread.spawn(echo, {1, "a"}, 2):join()}, {{1, "a"}, 2})
  end,
  ["thread.spawn, with a channel"] = function()
    local c = channel.new()
    thread.spawn("local c = ... c:send({c:recv()})", c)
    c:send({1})
    check.equal(c:recv(), {{1}})
  end,
  ["thread.spawn, with an error"] = function()
    local worker = thread.spawn("error({code = 7})")
    check.equal({pcall(worker.join, worker)}, {false, {code = 7}})
  end,
  ["thread.spawn, refused"] = function()
    check.raises("near <eof>", thread.spawn, "return {")
    check.raises("upvalue", thread.spawn, function() return check end)
    check.raises("a function", thread.spawn, echo, {print})
  end,
  ["thread.spawn, cancelled"] = function()
    local worker = thread.spawn("task.sleep(math.huge)")
    task.yield()
    worker:cancel()
    check.raises("cancelled", worker.join, worker)
  end,
  ["thread.map"] = function() check.equal(thread.map(echo, {{1}, {2}, 3}), {{1}, {2}, 3}) end,
  ["thread.map, with an error"] = function()
    check.raises("item 2", thread.map, "assert(... ~= 2, 'no')", {1, 2, 3})
  end,
  ["thread.fork"] = function()
    local c = channel.new()
    check.equal(thread.fork(function() return c:recv() end, "(...):send({1})", c), {1})
  end,
  ["thread.id"] = function() check.equal(math.type(thread.id()), "integer") end,
}
