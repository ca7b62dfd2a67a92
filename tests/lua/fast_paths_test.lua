-- The edges of the interpreter's short cuts, where the general code must take over.

local check = require("check")

check.test("ipairs stops at a hole, goes on into the hash part, and heeds __index", function()
  local function seen(list)
    local items = {}
    for index, item, extra in ipairs(list) do items[index] = extra or item end
    for index, item in ipairs(list) do assert(items[index] == item) end
    return items
  end
  check.equal(seen({ 1, false, 3, nil, 5 }), { 1, false, 3 })
  check.equal(seen({ 1, [2] = 2, [3] = 3 }), { 1, 2, 3 })
  check.equal(seen(setmetatable({ 1, nil, 3 }, { __index = { [2] = "b", [4] = "d" } })),
    { 1, "b", 3, "d" })
end)

check.test("ipairs sees changes, and its function takes any start", function()
  local list, sum = { 1, 2 }, 0
  for _, item in ipairs(list) do
    if item < 100 then list[#list + 1] = item + 2 end
    sum = sum + item
  end
  check.equal(sum, 101 * 102 // 2)
  local step, found = ipairs({}), {}
  for index, item in step, { [0] = "z", "a" }, -1 do found[index] = item end
  for index, item in step, { "x", "b" }, 1.0 do found[index] = item end
  check.equal(found, { [0] = "z", "a", "b" })
  check.raises("number expected", function() for _ in step, { 1 }, "x" do print() end end)
end)

check.test("pairs allows removal, and refuses a foreign key or no table", function()
  local set, count = { 1, 2, a = 3, [{}] = 4, [1.5] = 5 }, 0
  for key in pairs(set) do
    set[key], count = nil, count + 1
    collectgarbage()
  end
  check.equal({ count, next(set) }, { 5 })
  for _, _, extra in pairs({ a = 1 }) do check.equal(extra, nil) end
  check.raises("invalid key", function() for _ in next, { 1 }, "x" do print() end end)
  check.raises("table expected", function() for _ in next, 5 do print() end end)
end)

check.test("a new field can be a metamethod that was known to be missing", function()
  local meta = { a = nil, b = nil, c = nil, d = nil }
  local object = setmetatable({}, meta)
  check.equal(object.x, nil)
  meta.__index = { x = 1 }
  check.equal(object.x, 1)
  meta.__index = nil
  check.equal(object.x, nil)
  meta.__index = { x = 2 }
  check.equal(object.x, 2)
end)

check.test("an empty place still calls __newindex", function()
  local keys = {}
  local guarded = setmetatable({ nil, nil, a = nil }, {
    __newindex = function(_, key) keys[#keys + 1] = key end,
  })
  for _, key in ipairs({ 1, "a" }) do guarded[key] = true end
  guarded.b = true
  check.equal({ keys, next(guarded) }, { { 1, "a", "b" } })
end)

check.test("new keys and values in an old table outlive the collector", function()
  local old = {}
  for i = 1, 20000 do
    old["key " .. i] = { i }
    if i % 50 == 0 then collectgarbage("step") end
  end
  collectgarbage()
  for i = 1, 20000 do assert(old["key " .. i][1] == i) end
end)

check.test("a method comes from the object, its class, a parent or a function", function()
  local function says(word) return function() return word end end
  local any = { __index = function(_, key) return says(key) end }
  local parent = setmetatable({ c = says("parent") }, any)
  local class = setmetatable({ a = says("class"), b = says("class") }, { __index = parent })
  local object = setmetatable({ a = says("own") }, { __index = class })
  check.equal({ object:a(), object:b(), object:c(), object:d() }, { "own", "class", "parent", "d" })
  check.equal(("a"):upper(), "A")
  check.raises("attempt to index a number", function() return (5):floor() end)
end)

check.test("missing arguments are nil, whatever the stack held", function()
  local function three(a, b, c) return a, b, c end
  local function rest(a, ...) return a, select("#", ...) end
  check.equal({ three(1, 2, 3, 4) }, { 1, 2, 3 })
  check.equal({ three(1, 2) }, { 1, 2 })
  check.equal({ three() }, {})
  check.equal({ rest(1, nil, nil) }, { 1, 2 })
  check.equal({ rest() }, { nil, 0 })
end)
