local check = require "check"

local KiB, MiB = 1024, 1024 * 1024

local function kind_of(source, options, ...)
  local ok, problem = script.eval(source, options, ...)
  check.equal(ok, false)
  return problem.kind
end

check.test("arguments and results cross by copy", function()
  check.equal({ script.eval("local a, b = ... return a + b, nil, 1.0", nil, 2, 3) },
    { true, 5, nil, 1.0 })
  check.equal({ script.eval("") }, { true })
  local order = { items = { 1, 2 } }
  local _, changed = script.eval("local o = ... o.items[3] = 3 return o", {}, order)
  check.equal(changed, { items = { 1, 2, 3 } })
  check.equal(order, { items = { 1, 2 } })
end)

check.test("a child has only what is pure", function()
  local _, names = script.eval([[
    local names = {}
    for name in pairs(_G) do names[#names + 1] = name end
    table.sort(names)
    return table.concat(names, " ")]])
  check.equal(names, "_G _VERSION assert collectgarbage coroutine error getmetatable ipairs json "
    .. "load math next pairs pcall rawequal rawget rawlen rawset select setmetatable string table "
    .. "tonumber tostring type utf8 xpcall")
  check.equal({ script.eval([[return load("return os or task or string.dump")()]]) }, { true })
  check.raises("cannot be sent", script.eval, "", nil, channel.new())
end)

check.test("children share nothing, even from one source", function()
  local source = [[
    local before = tostring(seen) .. tostring(("").mine) .. tostring(json.mine)
    seen, string.mine, json.mine = 1, 2, 3
    return before, ("").mine, math.random(0)]]
  local first, second = { script.eval(source) }, { script.eval(source) }
  check.equal({ first[2], first[3], second[2] }, { "nilnilnil", 2, "nilnilnil" })
  assert(first[4] ~= second[4])
end)

check.test("an error is a table that reads as its message", function()
  for _ = 1, 2 do
    local ok, problem = script.eval("\nerror('boom')", { name = "rule" })
    check.equal(ok, false)
    check.equal(problem,
      { kind = "runtime", message = "rule:2: boom", traceback = "rule:2: in main chunk" })
    check.equal(tostring(problem), "rule:2: boom")
    check.equal("! " .. problem, "! rule:2: boom")
  end
  check.equal(select(2, script.eval("\nerror('boom')")).message, "eval:2: boom")
  check.equal(select(2, script.eval("error({code = 7})")).value, { code = 7 })
  check.equal(kind_of("return +"), "syntax")
  check.equal(kind_of("\27Lua"), "syntax")
  check.equal(kind_of((" "):rep(4 * MiB + 1)), "syntax")
  check.equal(kind_of("return type"), "value")
end)

check.test("a rule that loops fails alone", function()
  for _, source in ipairs({
    "while true do end",
    "while true do pcall(function() while true do end end) end",
    "local x <close> = setmetatable({}, {__close = load('while 1 do end')}) while 1 do end",
    "error(setmetatable({}, {__tostring = load('while 1 do end')}))",
    "string.find(('a'):rep(1e4), ('a*'):rep(20) .. 'b')",
    "while true do collectgarbage() end",
  }) do
    check.equal(kind_of(source, { cpu = 0.01 }), "cpu")
  end
  check.equal(select(2, script.eval("while true do end")).message,
    "the script passed its CPU limit of 100ms")
  check.equal(kind_of("while true do end", { cpu = 60, timeout = 0.01 }), "timeout")
end)

check.test("a rule that hoards fails alone", function()
  for _, source in ipairs({
    "local t = {} while true do t[#t + 1] = {} end",
    "local t = {} while true do t[#t + 1] = 'key' .. #t end",
    "return ('x'):rep(1e9)",
    "local function deep() return 1 + deep() end deep()",
  }) do
    check.equal(kind_of(source, { cpu = 10, memory = 256 * KiB }), "memory")
  end
  local churn = "for i = 1, 1e5 do local _ = {i} end return 1"
  check.equal({ script.eval(churn, { cpu = 10, memory = 64 * KiB }) }, { true, 1 })
end)

check.test("a small rule cannot hand back a huge value", function()
  local tree = "local t = {} for _ = 1, 7 do t = {t, t, t, t, t, t, t, t} end "
  check.equal(kind_of(tree .. "return t", { cpu = 10, memory = 8 * MiB }), "memory")
  check.equal(kind_of(tree .. "error(t)", { cpu = 10, memory = 8 * MiB }), "memory")
  check.equal(kind_of(tree .. "return t", { cpu = 10, memory = 128 * MiB }), "memory")
  local words = "local t = {} for i = 1, 32768 do t[i] = 'ok' end return t"
  check.equal(#select(2, script.eval(words, { cpu = 10, memory = 900000 })), 32768)
  local rows = "local t = {} for i = 1, 4000 do t[i] = {id = i, name = 'x'} end return t"
  check.equal(#select(2, script.eval(rows, { cpu = 10, memory = MiB })), 4000)
end)

check.test("a busy rule does not hold up another", function()
  local busy = task.spawn(script.eval, "while true do end", { cpu = 60 })
  task.yield()
  check.equal({ script.eval("return 1") }, { true, 1 })
  check.equal(busy:status(), "running")
  busy:cancel()
  check.equal({ task.timeout(0.01, script.eval, "while true do end", { cpu = 60 }) },
    { false, "timeout" })
end)

check.test("it works in a worker and in a coroutine", function()
  local function double(n) return select(2, script.eval("return 2 * ...", nil, n)) end
  check.equal(thread.map(double, { 1, 2, 3 }), { 2, 4, 6 })
  check.equal({ coroutine.wrap(script.eval)("return 1") }, { true, 1 })
end)

check.test("mistakes of the caller raise", function()
  check.raises("string expected", script.eval, print)
  check.raises("table expected", script.eval, "", 5)
  check.raises("the options are", script.eval, "", { cpus = 1 })
  check.raises("'cpu' must be", script.eval, "", { cpu = 0 })
  check.raises("'timeout' must be", script.eval, "", { timeout = 0 / 0 })
  check.raises("'memory' must be", script.eval, "", { memory = "1MiB" })
  check.raises("above the script's own limit", script.eval, "", { memory = math.huge })
end)
