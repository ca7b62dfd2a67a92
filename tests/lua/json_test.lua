local check = require("check")

local function round_trip(text)
  return json.encode(json.decode(text))
end

local function nest(depth)
  return ("["):rep(depth) .. ("]"):rep(depth)
end

check.test("scalars", function()
  check.equal(json.encode({ true, false, json.null, -7, "a" }), '[true,false,null,-7,"a"]')
  check.equal(json.encode(nil), "null")
  check.equal(json.decode(' [true, false, null, -7, "a"]\r\n'), { true, false, json.null, -7, "a" })
  check.equal(json.decode("null"), json.null)
  check.equal(json.decode("\xef\xbb\xbf12"), 12)
end)

check.test("floats stay floats, in the fewest digits", function()
  check.equal(json.encode(0.1 + 0.2), "0.30000000000000004")
  check.equal(json.encode({ 1.0, -0.0, 1e15, 1e100, 5e-324 }),
    "[1.0,-0.0,1000000000000000.0,1e+100,5e-324]")
  check.equal(json.decode("[1, 1.0, 1e2, 1.7976931348623157e308]"),
    { 1, 1.0, 100.0, 1.7976931348623157e308 })
  check.equal(round_trip("-0"), "-0.0")
end)

check.test("numbers never change silently", function()
  local integers = "[9007199254740993,9223372036854775807,-9223372036854775808]"
  check.equal(round_trip(integers), integers)
  for _, text in ipairs({ "9223372036854775808", "-9223372036854775809", ("9"):rep(30) }) do
    check.raises("an integer that does not fit in 64 bits at line 1, column 1", json.decode, text)
  end
  for _, text in ipairs({ "1e309", "-1.8e308", "1e-400", "1e-99999999999" }) do
    check.raises("a number out of range", json.decode, text)
  end
  check.equal(json.decode("9223372036854775808.0"), 2.0 ^ 63)
  check.raises("too many digits", json.decode, "0." .. ("3"):rep(5000))
  check.raises("value.x: NaN cannot be encoded", json.encode, { x = 0 / 0 })
  check.raises("value[1]: infinity cannot be encoded", json.encode, { -math.huge })
end)

check.test("strings", function()
  check.equal(json.encode('"\\/\b\f\n\r\t\0\x1f\x7fé'),
    '"\\"\\\\/\\b\\f\\n\\r\\t\\u0000\\u001f\x7fé"')
  check.equal(json.decode('"\\/\\u0000\\u00e9\\ud83d\\ude00"'), "/\0é😀")
  local long = ("é"):rep(100000) .. "\n" .. ("x"):rep(100000)
  check.equal(json.decode(json.encode({ [long] = long, a = 1 })), { [long] = long, a = 1 })
  check.raises("value.a: a string that is not UTF-8", json.encode, { a = "\xff" })
  check.raises("value: a key that is not UTF-8", json.encode, { ["\xff"] = 1 })
end)

check.test("keys are sorted strings", function()
  check.equal(json.encode({ b = 1, a = { z = 1, y = 2 }, [10] = 3, [2.5] = 4 }),
    '{"10":3,"2.5":4,"a":{"y":2,"z":1},"b":1}')
  check.raises('value.t: two keys collide as "1"', json.encode, { t = { 1, ["1"] = 2 } })
  check.raises("a boolean cannot be encoded as a key", json.encode, { [true] = 1 })
  check.raises("infinity cannot be encoded as a key", json.encode, { [math.huge] = 1 })
end)

check.test("a repeated key is an error", function()
  check.raises('the key "a" appears twice in the object that ends at line 1, column 28',
    json.decode, '{"a":1,"b":2,"\\u0061":null}')
  local wide = {}
  for i = 1, 100 do
    wide["key" .. i] = false
    check.equal(json.decode(json.encode(wide)), wide)
  end
  check.raises('the key "key1" appears twice', json.decode,
    json.encode(wide):sub(1, -2) .. ',"key1":1}')
  check.equal(json.decode('{"a":{"a":"a"},"b":"a"}'), { a = { a = "a" }, b = "a" })
end)

check.test("keys decide between array and object", function()
  check.equal(json.encode({ 1, nil, 3 }), "[1,null,3]")
  check.equal(json.encode({ [2] = 1, [4] = 2 }), "[null,1,null,2]")
  check.equal(json.encode({ [2] = 1, [5] = 2 }), '{"2":1,"5":2}')
  check.equal(json.encode({ 1, n = 1 }), '{"1":1,"n":1}')
  check.equal(json.encode({}), "{}")
end)

check.test("a decoded array stays one when empty, and may take other keys", function()
  check.equal(round_trip('{"a":[],"b":{}}'), '{"a":[],"b":{}}')
  local list = json.decode("[1]")
  table.remove(list)
  check.equal(json.encode(list), "[]")
  list.name = "x"
  check.equal(json.encode(list), '{"name":"x"}')
end)

check.test("array and object fix a shape", function()
  local t = {}
  check.equal(json.array(t) == t, true)
  check.equal(json.encode({ t, json.array(), json.object() }), "[[],[],{}]")
  check.equal(json.encode(json.object({ "a" })), '{"1":"a"}')
  check.equal(json.encode(json.object(json.array())), "{}")
  check.equal(json.encode(json.array({ [4] = 1 })), "[null,null,null,1]")
  check.raises('a json.array cannot have the key "n"', json.encode, json.array({ 1, n = 1 }))
  check.raises("larger than the limit", json.encode, json.array({ [math.maxinteger] = 1 }))
  check.raises("table expected, got nil", json.array, nil)
end)

check.test("a shape and a metatable leave each other alone", function()
  local class = { __index = { size = 3 }, __pairs = error, __len = error }
  local t = json.array(setmetatable({}, class))
  check.equal({ json.encode(t), t.size, getmetatable(t) == class }, { "[]", 3, true })
  check.equal(json.encode(setmetatable({}, class)), "{}")
  check.equal(getmetatable(json.decode("[]")), nil)
  check.equal(json.encode(setmetatable(json.decode("[]"), class)), "[]")
  check.equal(json.encode(setmetatable(t, nil)), "[]")
end)

check.test("what cannot be encoded is named by its path", function()
  check.raises("json.encode: value.items[2]: a function cannot be encoded",
    json.encode, { items = { 1, print } })
  local t = {}
  t.t = t
  check.raises("value.t: a table that contains itself", json.encode, t)
  local shared = { 1 }
  check.equal(json.encode({ shared, shared }), "[[1],[1]]")
end)

check.test("broken text is named by its cause and position", function()
  for text, problem in pairs({
    [""] = "unexpected end of the text at line 1, column 1",
    ['{"a": [1, 2'] = "unexpected end of the text at line 1, column 12",
    ['{\n  "é": 1 "b": 2}'] = "expected ',' or '}' at line 2, column 10",
    ["[1 2]"] = "expected ',' or ']' at line 1, column 4",
    ["[1,]"] = "expected a value at line 1, column 4",
    ["NaN"] = "expected a value at line 1, column 1",
    ["{a: 1}"] = "expected a key in double quotes at line 1, column 2",
    ['{"a" 1}'] = "expected ':' at line 1, column 6",
    ["[1.]"] = "expected a digit at line 1, column 4",
    ["01"] = "unexpected text after the value at line 1, column 2",
    ["1\0"] = "unexpected text after the value at line 1, column 2",
    ['"a\tb"'] = "a control character in a string at line 1, column 3",
    ['"\\x41"'] = "an invalid escape at line 1, column 2",
    ['"\\ud83d"'] = "half of a surrogate pair",
    ['"\\ude00"'] = "half of a surrogate pair",
    ['"a\xff"'] = "bytes that are not UTF-8 at line 1, column 3",
  }) do
    check.raises("json.decode: " .. problem, json.decode, text)
  end
  check.raises("string expected, got nil", json.decode, nil)
end)

check.test("limits", function()
  check.equal(round_trip(nest(128)), nest(128))
  check.raises("deeper than the limit of 128 levels", json.decode, nest(100000))
  check.raises("deeper than the limit of 128 levels", json.encode, { json.decode(nest(128)) })
  check.raises("larger than the limit of 16 MiB", json.decode, (" "):rep(16 << 20) .. "1")
  check.raises("larger than the limit of 16 MiB", json.encode, ("\0"):rep(3 << 20))
  local doubled = { ("x"):rep(1000) }
  for _ = 1, 60 do doubled = { doubled, doubled } end
  check.raises("larger than the limit of 16 MiB", json.encode, doubled)
end)
