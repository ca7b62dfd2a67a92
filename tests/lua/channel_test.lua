local check = require("check")
local test, equal, raises = check.test, check.equal, check.raises

test("a rendezvous holds nothing", function()
  local c = channel.new()
  equal({ c:send(1, 0) }, { nil, "timeout" })
  equal({ c:recv(0) }, { nil, "timeout" })
  local sender = task.spawn(c.send, c, "hello")
  equal(c:recv(), "hello")
  equal(sender:join(), true)
end)

test("a buffer holds its capacity, in order", function()
  local c = channel.new(2)
  equal({ c:send(1, 0), c:send(2, 0), #c }, { true, true, 2 })
  equal({ c:send(3, 0.001) }, { nil, "timeout" })
  task.spawn(c.send, c, 4)
  task.spawn(c.send, c, 5)
  task.yield()
  equal({ c:recv(), c:recv(), c:recv(), c:recv(), #c }, { 1, 2, 4, 5, 0 })
end)

test("a closed channel still gives what it holds", function()
  local c = channel.new(1)
  c:send(1)
  c:close()
  c:close()
  equal({ c:send(2) }, { nil, "closed" })
  equal({ c:recv() }, { 1 })
  equal({ c:recv() }, { nil, "closed" })
end)

test("closing wakes those who wait", function()
  local a, b = channel.new(), channel.new()
  local receiver, sender = task.spawn(a.recv, a), task.spawn(b.send, b, 1)
  task.yield()
  do local _ <close> = a end
  b:close()
  equal({ receiver:join() }, { nil, "closed" })
  equal({ sender:join() }, { nil, "closed" })
  equal({ b:recv() }, { nil, "closed" })
end)

test("waiters are served in order, and a cancelled one is passed over", function()
  local c = channel.new()
  local a, b, d = task.spawn(c.recv, c), task.spawn(c.recv, c), task.spawn(c.recv, c)
  task.yield()
  a:cancel()
  c:send("first")
  c:send("second")
  equal({ b:join(), d:join() }, { "first", "second" })
  raises("cancelled", a.join, a)
end)

test("a value handed over before a cancel is not lost", function()
  local c = channel.new()
  local t = task.spawn(c.recv, c)
  task.yield()
  c:send("kept")
  t:cancel()
  equal(t:join(), "kept")
end)

test("a cancelled send sends nothing", function()
  local c = channel.new()
  local t = task.spawn(c.send, c, 1)
  task.yield()
  t:cancel()
  equal({ c:recv(0.001) }, { nil, "timeout" })
end)

test("a value whose receiver is stopped while it is copied goes back", function()
  local c, big = channel.new(1), {}
  for i = 1, 300000 do big[i] = { i } end
  c:send(big)
  local ok, value = task.timeout(0, c.recv, c)
  equal(#(ok and value or c:recv(0)), 300000)
end)

test("values are copies, without metatables", function()
  local c = channel.new(1)
  local original = setmetatable({ list = { 1, 2.0, "\xff" }, [false] = false }, { __index = print })
  c:send(original)
  original.list[1] = 0
  local copy = c:recv()
  equal(copy, { list = { 1, 2.0, "\xff" }, [false] = false })
  equal({ getmetatable(copy), getmetatable(copy.list) }, {})
  c:send(false)
  equal(c:recv(), false)
end)

test("what cannot be sent raises, and the channel goes on", function()
  local c = channel.new(1)
  raises("a function cannot be sent", c.send, c, print)
  raises("value.items[2]: a function", c.send, c, { items = { 1, print } })
  raises("nil cannot be sent", c.send, c, nil)
  raises("channel expected", c.send, 1)
  raises("negative", channel.new, -1)
  raises("NaN", c.recv, c, 0 / 0)
  equal(c:send(1), true)
  equal(c:recv(), 1)
end)

test("each runs until the close", function()
  local c, seen = channel.new(), {}
  task.spawn(function()
    local _ <close> = c
    for _, value in ipairs({ 0, false, "x" }) do c:send(value) end
  end)
  for value in c:each() do seen[#seen + 1] = value end
  equal(seen, { 0, false, "x" })
end)

test("select takes one value from one channel", function()
  local a, b = channel.new(1), channel.new(1)
  equal({ channel.select({ a, b }, 0) }, { nil, "timeout" })
  equal({ channel.select({ a, b }, 0.001) }, { nil, "timeout" })
  task.spawn(function()
    b:send("b")
    a:send("a")
  end)
  equal({ channel.select({ a, b, b }) }, { b, "b" })
  equal({ channel.select({ a, b }) }, { a, "a" })
  raises("empty", channel.select, {})
  raises("item 2 is number", channel.select, { a, 1 })
end)

test("select prefers a value to a close", function()
  local a, b = channel.new(), channel.new(1)
  a:close()
  b:send(1)
  equal({ channel.select({ a, b }) }, { b, 1 })
  equal({ channel.select({ b, a }) }, { a, nil, "closed" })
  equal({ b:send(2, 0), b:recv(0) }, { true, 2 })
end)

test("a channel can carry channels", function()
  local requests, reply = channel.new(), channel.new()
  task.spawn(function()
    local request = requests:recv()
    assert(request.reply == reply and request.reply ~= requests)
    request.reply:send(request.n * 2)
  end)
  requests:send({ n = 21, reply = reply })
  equal(reply:recv(), 42)
end)

test("a long chain of channels is freed without recursion", function()
  local head = channel.new(1)
  for _ = 1, 30000 do
    local outer = channel.new(1)
    outer:send(head)
    head = outer
  end
  equal(#head, 1)
end)

test("a name gives the same channel, which holds 1024 values and no channels", function()
  local name = "test " .. script.id
  local c = channel.open(name)
  assert(c == channel.open(name) and c ~= channel.open(name .. "2"))
  for i = 1, 1024 do assert(c:send(i, 0)) end
  equal({ c:send(0, 0) }, { nil, "timeout" })
  for i = 1, 1024 do equal(c:recv(), i) end
  raises("channel cannot be sent", c.send, c, c)
  raises("1 to 256 bytes", channel.open, "")
  raises("1 to 256 bytes", channel.open, ("x"):rep(257))
end)

test("a channel or a lock that is found as a weak key still works", function()
  local channels, locks = setmetatable({}, { __mode = "k" }), setmetatable({}, { __mode = "k" })
  for i = 1, 3000 do
    channels[channel.new(1)], locks[task.lock()] = true, true
    if i % 50 == 0 then
      collectgarbage("step")
      for c in pairs(channels) do equal({ c:send(i, 0), c:recv(0) }, { true, i }) end
      for lock in pairs(locks) do equal(lock:with(type, 1), "number") end
    end
  end
end)
