local check = require "check"

local function record() return {n = 1, list = {1.5, ("x"):rep(50)}, none = json.array()} end

-- An earlier attempt may have left values in it.
local function open()
  local c = channel.open("shared")
  while c:recv(0) do end
  return c
end

return {
  ["channel.new"] = function() check.equal({#channel.new(), #channel.new(100)}, {0, 0}) end,
  ["channel.open"] = function()
    local c = open()
    channel.open("shared"):send(record())
    check.equal(c:recv(), record())
  end,
  ["channel.open, with a waiting receiver"] = function()
    local c = open()
    local receiver = task.spawn(c.recv, c)
    task.yield()
    c:send(record())
    check.equal(receiver:join(), record())
  end,
  ["Channel:send"] = function()
    local c = channel.new(1)
    local sender = task.spawn(function() for _ = 1, 3 do c:send(record()) end end)
    for _ = 1, 3 do check.equal(c:recv(), record()) end
    sender:join()
  end,
  ["Channel:send, of channels"] = function()
    local outer, inner = channel.new(1), channel.new(1)
    inner:send(record())
    outer:send({inner, channel.new()})
    check.equal(outer:recv()[1]:recv(), record())
  end,
  ["Channel:send, of a channel that holds itself"] = function()
    local c = channel.new(1)
    check.equal(c:send({c, record()}), true)
  end,
  ["Channel:send, with an error"] = function()
    local c = channel.new()
    check.raises("list[2]: a function", c.send, c, {list = {record(), print}})
    check.equal({c:send(record(), 0.0001)}, {nil, "timeout"})
  end,
  ["Channel:recv"] = function()
    local c = channel.new()
    task.spawn(c.send, c, record())
    check.equal({c:recv(), c:recv(0.0001)}, {record(), nil, "timeout"})
  end,
  ["Channel:each"] = function()
    local c, got = channel.new(), {}
    task.spawn(function()
      local _ <close> = c
      for _ = 1, 2 do c:send(record()) end
    end)
    for value in c:each() do got[#got + 1] = value end
    check.equal(got, {record(), record()})
  end,
  ["Channel:close"] = function()
    local c = channel.new()
    local receiver = task.spawn(c.recv, c)
    task.yield()
    c:close()
    check.equal({receiver:join()}, {nil, "closed"})
  end,
  ["channel.select"] = function()
    local list = {channel.new(), open(), channel.new()}
    task.spawn(list[2].send, list[2], record())
    check.equal({channel.select(list)}, {list[2], record()})
    check.equal({channel.select(list, 0.0001)}, {nil, "timeout"})
  end,
}
