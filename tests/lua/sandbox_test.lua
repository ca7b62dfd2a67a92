local check = require("check")
local test, equal, raises = check.test, check.equal, check.raises

local function names(t)
  local list = {}
  for name in pairs(t) do list[#list + 1] = name end
  table.sort(list)
  return table.concat(list, " ")
end

test("files, processes, the environment and bytecode are out of reach", function()
  equal(names(os), "clock date difftime time")
  equal(names(io), "write")
  equal(names(debug), "traceback")
  equal(names(package), "loaded path preload")
  equal({ dofile, loadfile, string.dump }, {})
  check.contains(select(2, load("\27Lua")), "attempt to load a binary chunk")
  check.contains(select(2, load("\27Lua", "x", "b")), "only text")
end)

test("the modules are globals and can be required", function()
  for _, name in ipairs({ "task", "channel", "json", "log", "script", "string", "_G" }) do
    assert(require(name) == _G[name] and package.loaded[name] == _G[name], name)
  end
  assert(script.id:match("^%x+$"))
end)

test("a function added to string is a method of strings, also after a wait", function()
  rawset(string, "shout", function(s) return s:upper() .. "!" end)
  task.sleep(0.001)
  equal(("hi"):shout(), "HI!")
  equal("10" + 1, 11)
end)

test("load gives the script's globals unless told otherwise", function()
  assert(load("return _ENV")() == _G)
  equal(load("return x", "=chunk", "t", { x = 1 })(), 1)
  equal(load("return _ENV", nil, nil, nil)(), nil)
  equal({ load("x =", "=chunk") }, { nil, "chunk:1: unexpected symbol near <eof>" })
  check.contains(select(2, load(function() return {} end)), "must return a string")
  equal(load("return '" .. ("x"):rep(100000) .. "'")():len(), 100000)
end)

test("pcall and xpcall behave as Lua's", function()
  equal(table.pack(pcall(select, 2, "a", nil)), { true, nil, n = 2 })
  equal(table.pack(pcall(error)), { false, nil, n = 2 })
  equal({ xpcall(error, string.upper, "x") }, { false, "X" })
  equal({ xpcall(math.max, print, 1, 2) }, { true, 2 })
  raises("value expected", pcall)
  raises("function expected", xpcall, print)
  local generator = coroutine.wrap(function() return pcall(coroutine.yield, 1) end)
  equal({ generator(), generator(2) }, { 1, true, 2 })
end)

test("coroutine.wrap behaves as Lua's", function()
  local echo = coroutine.wrap(function(...) return coroutine.yield(...) end)
  equal(table.pack(echo(1, nil)), { 1, nil, n = 2 })
  equal(table.pack(echo()), { n = 0 })
  equal({ pcall(load("(...)()", "=x"), echo) }, { false, "x:1: cannot resume dead coroutine" })
  local problem = {}
  assert(select(2, pcall(coroutine.wrap(error), problem)) == problem)
  raises("from the handler", coroutine.wrap(function()
    local _ <close> = setmetatable({}, { __close = function() error("from the handler") end })
    error("from the body")
  end))
  raises("function expected", coroutine.wrap, 1)
end)

test("__gc is refused, whatever its value", function()
  raises("<close>", setmetatable, {}, { __gc = print })
  raises("<close>", setmetatable, {}, { __gc = false })
  raises("protected", setmetatable, setmetatable({}, { __metatable = 1 }), {})
end)

test("metatables that scripts share are hidden", function()
  equal(getmetatable(task.lock()), "lock")
  equal(getmetatable(channel.new()), "channel")
  equal(getmetatable(task.spawn(type, 1)), "task")
  equal(getmetatable(json.null), "null")
  equal(getmetatable(json.array({})), nil)
  equal(json.encode(setmetatable(json.decode("[]"), {})), "[]")
end)

test("collectgarbage counts and frees the script's own memory", function()
  collectgarbage()
  local before = collectgarbage("count")
  local weak = setmetatable({ { ("x"):rep(1 << 20) } }, { __mode = "v" })
  assert(collectgarbage("count") >= before + 1024)
  collectgarbage("stop")
  collectgarbage()
  equal(weak[1], nil)
  assert(collectgarbage("count") < before + 100)
  equal(collectgarbage("isrunning"), true)
end)

test("os.clock counts computing and not waiting", function()
  local before = os.clock()
  task.sleep(0.3)
  assert(os.clock() >= before and os.clock() - before < 0.15)
end)

test("a seed gives Lua's own sequence", function()
  math.randomseed(42)
  equal({ math.random(100), math.random(100), math.random(100) }, { 50, 76, 86 })
end)

test("tracebacks show the script's frames", function()
  local chunk = load("local function f() return (debug.traceback('why')) end\nreturn (f())", "=x")
  check.contains(chunk(), "why\nstack traceback:\n\tx:1: in function 'f'\n\tx:2: in main chunk\n")
  local problem = {}
  assert(debug.traceback(problem) == problem)
  local co = coroutine.create(load("\ncoroutine.yield()", "=y"))
  coroutine.resume(co)
  equal(debug.traceback(co), "stack traceback:\n\ty:2: in main chunk")
end)

test("require loads once, retries after an error and names a cycle", function()
  local tries = 0
  package.preload.flaky = function(name, origin)
    tries = tries + 1
    assert(tries > 1, "first try")
    equal({ name, origin }, { "flaky", ":preload:" })
  end
  raises("first try", require, "flaky")
  equal({ require("flaky"), require("flaky"), tries }, { true, true, 2 })
  package.preload.cycle = function() require("cycle") end
  raises("module 'cycle' requires itself", require, "cycle")
  raises("module 'absent' not found", require, "absent")
  raises("string expected", require)
end)

test("__concat may call back into the library two calls deep in a coroutine", function()
  local meta = {}
  function meta.__tostring(p) return string.format("(%d, %d)", p.x, p.y) end
  function meta.__concat(a, b) return tostring(a) .. tostring(b) end
  local function join(p) return "p=" .. p .. "!" end
  local function call(p) return (join(p)) end
  equal(coroutine.wrap(call)(setmetatable({ x = 1, y = 2 }, meta)), "p=(1, 2)!")
end)

test("deep recursion of each sort is an error that can be caught", function()
  local function lua_calls() return 1 + lua_calls() end
  local function substitute() return (("x"):gsub(".", substitute)) end
  local function resume() return coroutine.wrap(resume)() end
  local function format() return ("%s"):format(setmetatable({}, { __tostring = format })) end
  local function sort() table.sort({ 1, 2 }, sort) end
  local function compile() assert(load(compile)) end
  for _, f in ipairs({ lua_calls, substitute, resume, format, sort, compile }) do
    raises("stack overflow", f)
  end
end)
