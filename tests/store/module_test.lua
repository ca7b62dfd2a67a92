local check = require "check"

local function keys(prefix)
  local list = {}
  for key in store.scan(prefix) do list[#list + 1] = key end
  return list
end

local function increment(n) return (n or 0) + 1 end

local function on_close(f) return setmetatable({}, { __close = f }) end

check.test("values come back exactly", function()
  local values = {
    false, true, 0, 1.0, -0.5, math.mininteger, 9007199254740993, math.huge, "", "\0\xff",
    ("x"):rep(300000), {}, json.null,
    { 1, { a = { 2.0, json.null } }, "three" }, { [1.5] = true, [-1] = 0 },
  }
  for _, value in ipairs(values) do
    check.equal(store.set("value", value), true)
    check.equal(store.get("value"), value)
    check.equal({ store.scan("value")() }, { "value", value })
  end
  store.set("value", json.array {})
  check.equal(json.encode(store.get("value")), "[]")
  check.equal(store.delete("value"), true)
  check.equal(store.get("value"), nil)
  check.equal(store.delete("value"), true)
end)

check.test("a value is a copy", function()
  local value = { n = 1 }
  store.set("copy", value)
  value.n = 2
  store.get("copy").n = 3
  check.equal(store.get("copy"), { n = 1 })
end)

check.test("mistakes raise, and change nothing", function()
  store.set("k", "kept")
  check.raises("string expected, got number", store.get, 1)
  check.raises("string expected, got nil", store.delete, nil)
  check.raises("string expected, got table", store.scan, {})
  check.raises("use store.delete", store.set, "k", nil)
  check.raises("value.items[2]: a function cannot", store.set, "k", { items = { 1, print } })
  check.raises("value.c: a", store.set, "k", { c = channel.new() })
  check.raises("value.f: a function", store.update, "k", function() return { f = print } end)
  check.raises("function expected", store.update, "k", 1)
  for _, ttl in ipairs { 0, -1 } do
    check.raises("a positive number of seconds", store.set, "k", 1, ttl)
    check.raises("a positive number of seconds", store.update, "k", increment, ttl)
  end
  check.raises("NaN", store.set, "k", 1, 0 / 0)
  local longest = ("k"):rep(1024)
  store.set(longest, 1)
  for _, name in ipairs { "get", "set", "delete", "update", "wait" } do
    local argument = name == "update" and error or 1
    check.raises("the limit for a key is 1 KiB", store[name], longest .. "k", argument)
  end
  check.equal(store.get(longest), 1)
  check.equal(store.get("k"), "kept")
end)

check.test("keys are bytes, and scan in their order", function()
  local all = { "", "\0", "\0\0", "\1", "%", "%_", "\xfe\xff", "\xfe\xff\xff", "\xff", "\xff\xff" }
  for _, key in ipairs(keys()) do store.delete(key) end
  for i = #all, 1, -1 do store.set(all[i], i) end
  for i, key in ipairs(all) do check.equal(store.get(key), i) end
  check.equal(keys(), all)
  check.equal(keys("\0"), { "\0", "\0\0" })
  check.equal(keys("%"), { "%", "%_" })
  check.equal(keys("\xfe\xff"), { "\xfe\xff", "\xfe\xff\xff" })
  check.equal(keys("\xff"), { "\xff", "\xff\xff" })
  check.equal(keys("none"), {})
end)

check.test("a scan is lazy, and crosses pages", function()
  local writes = {}
  for i = 1, 1024 do
    writes[i] = function() store.set(("row:%04d"):format(i), i) end
  end
  task.all(writes)
  local count = 0
  for key, value in store.scan("row:") do
    count = count + 1
    check.equal({ key, value }, { ("row:%04d"):format(count), count })
    if count == 1 then store.set("row:1025", 1025) end
  end
  check.equal(count, 1025)
  local next_row = store.scan("row:")
  check.raises("cannot share one scan", task.all, { next_row, next_row })
end)

check.test("update gives and takes values", function()
  check.equal(store.update("n", increment), 1)
  check.equal(store.update("n", increment), 2)
  check.equal(store.update("n", function() return false, "ignored" end), false)
  check.equal(store.get("n"), false)
  check.equal(store.update("n", function() end), nil)
  check.equal(keys("n"), {})
end)

check.test("an error in f changes nothing, and frees the key", function()
  store.set("n", 5)
  local problem = {}
  local ok, got = pcall(store.update, "n", function() error(problem) end)
  assert(not ok and got == problem)
  check.equal(coroutine.resume(coroutine.create(store.update), "n", error), false)
  check.equal(store.update("n", increment), 6)
end)

check.test("f cannot wait", function()
  local rows = store.scan("row:")
  rows()
  for _, f in ipairs {
    task.yield, rows,
    function() store.get("n") end,
    function() store.update("n", increment) end,
    function() coroutine.wrap(task.sleep)(1) end,
    function() task.timeout(1, print) end,
    function() thread.spawn("") end,
  } do
    check.raises("store.update cannot wait", store.update, "n", f)
  end
  check.raises("attempt to yield", coroutine.wrap(store.update), "n", coroutine.yield)
  check.equal(store.update("n", function(n) return pcall(task.yield) or n + 1 end), 7)
end)

check.test("it works where Lua cannot yield", function()
  local text = ("ab"):gsub(".", function(letter)
    store.set("gsub:" .. letter, 1)
    local count = store.update("cold:" .. letter, increment)
    return count + store.wait("gsub:" .. letter) + #keys("gsub:")
  end)
  check.equal(text, "34")
end)

check.test("a timeout interrupts f, and frees the key", function()
  check.equal({ task.timeout(0.02, store.update, "spin", function()
    local _ <close> = on_close(function() assert(not pcall(task.yield)) end)
    while true do pcall(math.abs, 1) end
  end) }, { false, "timeout" })
  check.equal(store.update("spin", increment), 1)
end)

check.test("a cancelled task can write from its <close> handler", function()
  local started = channel.new()
  local worker = task.spawn(function()
    local _ <close> = on_close(function() store.update("closed", increment) end)
    task.spawn(started.send, started, true)
    store.wait("never")
  end)
  started:recv()
  worker:cancel()
  check.equal(store.wait("closed"), 1)
end)

check.test("keys expire", function()
  store.set("ttl:gone", 1, 0.01)
  store.set("ttl:long", 1, 1000)
  store.set("ttl:reset", 1, 0.2)
  store.set("ttl:reset", 1)
  store.update("ttl:kept", increment, 0.2)
  store.update("ttl:kept", function(n) return n and n + 1 end)
  store.set("ttl:lifted", 1, 0.2)
  store.update("ttl:lifted", function() return 1 end, math.huge)
  task.sleep(0.25)
  check.equal(keys("ttl:"), { "ttl:lifted", "ttl:long", "ttl:reset" })
  check.equal(store.get("ttl:kept"), nil)
  check.equal({ store.wait("ttl:gone", 0) }, { nil, "timeout" })
  check.equal(store.update("ttl:gone", increment), 1)
  check.equal(store.get("ttl:gone"), 1)
end)

check.test("wait gives a value that is there, however short the timeout", function()
  store.set("there", false)
  check.equal({ store.wait("there", 0) }, { false })
  check.equal({ store.wait("there", 1e-9) }, { false })
  check.equal({ store.wait("absent", 0) }, { nil, "timeout" })
  check.equal({ store.wait("absent", 0.01) }, { nil, "timeout" })
  check.equal({ task.timeout(0.01, store.wait, "absent") }, { false, "timeout" })
end)

check.test("wait misses no value, and a deletion is none", function()
  local cancelled = task.spawn(store.wait, "flash")
  local waiters = { task.spawn(store.wait, "flash"), task.spawn(store.wait, "flash") }
  store.delete("flash")
  cancelled:cancel()
  task.all { function() store.set("flash", "seen") end, function() store.delete("flash") end }
  check.equal({ waiters[1]:join(), waiters[2]:join() }, { "seen", "seen" })
  check.equal(store.get("flash"), nil)
end)

check.test("workers hand values to each other", function()
  local worker = thread.spawn(function()
    for i = 1, 20 do store.set("pong:" .. i, store.wait("ping:" .. i) + 1) end
  end)
  for i = 1, 20 do
    store.set("ping:" .. i, i)
    check.equal(store.wait("pong:" .. i), i + 1)
  end
  worker:join()
end)
