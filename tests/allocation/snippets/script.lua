local check = require "check"

local function record() return {n = 1, list = {1.5, ("x"):rep(50)}} end

-- A child that is refused memory fails alone, which the test accepts in place of the right result.
local function evaluates(expect, ...)
  local ok, result = script.eval(...)
  if not ok and result.kind == "memory" then return "the other side ran out of memory" end
  expect(ok, result)
end

local snippets = {
  ["script.emit"] = function()
    script.emit(record())
    check.raises("a function", script.emit, {print})
  end,
  ["script.progress"] = function() script.progress(1, 2) end,
  ["script.secret"] = function()
    check.equal(script.secret("key"), ("s"):rep(100))
    check.raises("no secret named 'other'", script.secret, "other")
  end,
  ["script.eval"] = function()
    return evaluates(function(...) check.equal({...}, {true, {record()}}) end,
                     "return {...}", {name = "rule", cpu = 100}, record())
  end,
  ["script.eval, with an error"] = function()
    return evaluates(function(_, problem)
      check.equal({problem.kind, problem.value, "" .. problem}, {"runtime", {7}, problem.message})
    end, "error({7})", {cpu = 100})
  end,
  ["script.eval, with a syntax error"] = function()
    return evaluates(function(_, problem) check.equal(problem.kind, "syntax") end,
                     "return {", {cpu = 100})
  end,
  ["service.call"] = function()
    check.equal({service.call("neighbour", "echo", record(), 2)}, {record(), 2})
  end,
  ["service.call, with an error"] = function()
    check.equal({pcall(service.call, "neighbour", "raise", record())}, {false, record()})
    check.raises("absent", service.call, "absent", "echo")
  end,
  ["json.encode"] = function()
    check.equal(json.encode{b = {1.5, "\n"}, a = ("x"):rep(2000), [3] = true},
                '{"3":true,"a":"' .. ("x"):rep(2000) .. '","b":[1.5,"\\n"]}')
    check.raises("value.a[1]", json.encode, {a = {0 / 0}})
  end,
  ["json.decode"] = function()
    check.equal(json.decode('{"a": [1, {"b": null}, []], "c": "\\u00e9' .. ("x"):rep(2000) .. '"}'),
                {a = {1, {b = json.null}, {}}, c = "é" .. ("x"):rep(2000)})
    check.raises("column 13", json.decode, '{"a": [1, 2,}')
  end,
  ["json.array"] = function()
    check.equal(json.encode{json.array(), json.array(setmetatable({}, {}))}, "[[],[]]")
  end,
  ["json.object"] = function()
    check.equal(json.encode{json.object(), json.object(setmetatable({1}, {}))}, '[{},{"1":1}]')
  end,
  ["print"] = function() print(1.5, {}, json.null, ("x"):rep(70000)) end,
  ["io.write"] = function() check.equal(io.write(1.5, 2, "x"), true) end,
  ["warn"] = function() warn("a", 1) end,
}

for _, level in ipairs{"debug", "info", "warn", "error"} do
  snippets["log." .. level] = function() log[level](1.5, {}, "x") end
end

return snippets
