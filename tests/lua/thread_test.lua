local check = require("check")
local test, equal, raises = check.test, check.equal, check.raises

test("a worker takes arguments and gives results, by copy", function()
  local given = { list = { 1, 2.0 } }
  local worker = thread.spawn("local t, x, y = ... t.list[1] = y return t, x, 'z'", given, nil, 7)
  equal(table.pack(worker:join()), { { list = { 7, 2.0 } }, nil, "z", n = 3 })
  equal(given, { list = { 1, 2.0 } })
  equal(worker:status(), "done")
  equal(select("#", thread.spawn(""):join()), 0)
end)

test("a worker shares no globals, and has tasks, modules and workers of its own", function()
  rawset(_G, "only_here", 1)
  local function work()
    local doubled = task.all({ function() task.sleep(0.001) return 2 end })[1]
    local nested = thread.spawn("return json.encode({ ... })", doubled):join()
    return rawget(_G, "only_here"), nested, type(require("check").equal)
  end
  equal({ thread.spawn(work):join() }, { nil, "[2]", "function" })
end)

test("a worker starts at once, and ends only when its tasks have", function()
  local c = channel.new(2)
  local worker = thread.spawn(function(out)
    out:send("early")
    task.spawn(function() task.sleep(0.02) out:send("late") end)
  end, c)
  while #c == 0 do end
  worker:join()
  equal({ c:recv(0), c:recv(0) }, { "early", "late" })
end)

test("bad sources and values raise at the call", function()
  local upvalue = 1
  raises("worker:2: unexpected symbol", thread.spawn, "\nx = = 1")
  raises("the upvalue 'upvalue'", thread.spawn, function() return print, upvalue end)
  raises("built-in function", thread.spawn, print)
  raises("string or function expected", thread.spawn, 1)
  raises("binary chunk", thread.spawn, "\27Lua")
  raises("argument 2.f: a function cannot be sent", thread.spawn, "", 1, { f = print })
  raises("worker:1:", thread.fork, function() error("must not run") end, "end")
  raises("function expected", thread.fork, "", "")
  raises("item 2[1]: a function", thread.map, "", { 1, { print } })
  raises("item 1 is nil", thread.map, "", { key = 1 })
end)

test("join raises the worker's error, whatever its type", function()
  for _, problem in ipairs({ "text", { code = 7 }, 42, false }) do
    local worker = thread.spawn("error(..., 0)", problem)
    equal({ pcall(worker.join, worker) }, { false, problem })
    equal(worker:status(), "failed")
  end
  for source, part in pairs({
    ["return { print }"] = "result 1[1]: a function cannot be sent",
    ["task.spawn(error, 'unjoined')"] = "unjoined",
    ["error({ message = 'cannot cross', f = print })"] = "cannot cross",
  }) do
    local worker = thread.spawn(source)
    raises(part, worker.join, worker)
  end
end)

test("cancelling a worker runs its handlers and cancels its own workers", function()
  local c = channel.new(9)
  local source = [[
    local source, c, depth = ...
    local _ <close> = setmetatable({}, { __close = function() task.sleep(0.001) c:send(depth) end })
    if depth < 2 then thread.spawn(source, source, c, depth + 1) else c:send("ready") end
    task.sleep(60)]]
  local worker = thread.spawn(source, source, c, 1)
  equal(c:recv(), "ready")
  equal({ worker:join(0.001) }, { nil, "timeout" })
  worker:cancel()
  raises("cancelled", worker.join, worker)
  equal(worker:status(), "cancelled")
  equal(c:recv(0) + c:recv(0), 3)

  worker = thread.spawn("task.sleep(60)")
  worker:cancel()
  raises("cancelled", worker.join, worker)
end)

test("channels cross in arguments, results and other channels", function()
  local requests = thread.spawn("return channel.new()"):join()
  local server = thread.spawn(function(c)
    for request in c:each() do request.reply:send(request.n + 1) end
  end, requests)
  local reply = channel.new()
  for n = 1, 100 do
    requests:send({ n = n, reply = reply })
    equal({ channel.select({ reply }) }, { reply, n + 1 })
  end
  requests:close()
  server:join()
end)

test("fork runs both sides at once, and gives the first's results when both have ended", function()
  local c, after = channel.new(), channel.new(1)
  local results = table.pack(thread.fork(function() return c:recv(), nil end, function(out, last)
    out:send("from the worker")
    task.sleep(0.02)
    last:send("ended")
    return "never seen", print
  end, c, after))
  equal(results, { "from the worker", nil, n = 2 })
  equal(after:recv(0), "ended")
end)

test("an error on one side of a fork does not cancel the other", function()
  local c, problem = channel.new(1), {}
  local ok, caught = pcall(thread.fork, function() error(problem) end, function(out)
    task.sleep(0.02)
    out:send("ended")
  end, c)
  assert(not ok and caught == problem)
  equal(c:recv(0), "ended")

  local function first() return select(2, c:recv()) end
  equal(thread.fork(first, "local _ <close> = ... error('expected in this test')", c), "closed")
end)

test("cancelling a fork cancels both sides", function()
  local c, closed = channel.new(1), false
  local forking = task.spawn(thread.fork, function()
    local _ <close> = setmetatable({}, { __close = function() closed = true end })
    task.sleep(60)
  end, "local c <close> = ... c:send('ready') task.sleep(60)", c)
  equal(c:recv(), "ready")
  forking:cancel()
  raises("cancelled", forking.join, forking)
  equal({ closed, c:recv(0) }, { true, nil, "closed" })
  equal({ task.timeout(0.01, thread.fork, function() end, "task.sleep(60)") }, { false, "timeout" })
  raises("not hidden", task.timeout, 0.2, thread.fork, function()
    error("not hidden")
  end, "task.sleep(60)")
end)

test("forks nest", function()
  local c = channel.new(3)
  local function forks_again(out)
    thread.fork(function() out:send(1) end, "(...):send(2)", out)
  end
  equal(thread.fork(function()
    return thread.fork(function() return "inner" end, "(...):send(4)", c)
  end, forks_again, c), "inner")
  equal(c:recv(0) + c:recv(0) + c:recv(0), 7)
end)

test("map keeps order", function()
  local items, squares = {}, {}
  for i = 1, 1000 do items[i], squares[i] = i, i * i end
  equal(thread.map(function(n)
    if n % 400 == 1 then task.sleep(0.005) end
    return n * n, print
  end, items), squares)
  equal(thread.map("", {}), {})
  equal(thread.map("if ... then return ... end", { "a", false, "c" }), { "a", nil, "c" })
end)

test("map names the first item that fails", function()
  local function work(n)
    if n == 1 then task.sleep(0.02) end
    if n <= 2 then error("bad " .. n, 0) end
    task.sleep(60)
  end
  raises("thread.map: item 1: bad 1", thread.map, work, { 1, 2, 3, 4 })
  raises("item 2: result: a function", thread.map, "return ... and print", { false, true })
  equal({ pcall(thread.map, "error({ ... })", { 5 }) }, { false, { 5 } })
  equal({ task.timeout(0.01, thread.map, "task.sleep(60)", { 1, 2, 3 }) }, { false, "timeout" })
end)

test("id is a number for the OS thread", function()
  equal(math.type(thread.id()), "integer")
end)
