-- Walks all that the code which runs it can reach. It is one chunk, since a child has no `require`.
--
--   "list"    gives a line for each value: its path, and its type or its first path.
--   "tables"  gives the addresses of the tables, and keeps those alive.
--   "spoil"   changes all that can be changed.
--
-- A handle's methods cannot be listed, so each of `words` is tried as one.

local mode, words = ...

-- What calls give, as far as the caller has the function.
local RESULTS = {
  "getmetatable('')", "load('return _ENV')()", "require('string')", "require('_G')",
  "pairs({})", "ipairs({})", "string.gmatch('', '')", "utf8.codes('')", "table.pack()",
  "os.date('*t', 0)", "io.write()",
  "coroutine.create(type)", "coroutine.wrap(type)", "coroutine.running()",
  "json.decode('[]')", "json.decode('{}')", "json.decode('[null]')",
  "json.array()", "json.object()",
  "task.spawn(type, 1)", "task.all({})", "task.lock()", "task.lock():acquire()",
  "channel.new()", "channel.new():each()", "channel.open('reach')",
  "thread.spawn('')", "thread.map('return {}', { 1 })",
  "thread.spawn('return channel.new()'):join()",
  "select(2, script.eval('error({})'))", "select(2, pcall(string.rep))",
  "select(2, pcall(thread.map, 'error({})', { 1 }))",
  "store.scan('')", "select(2, pcall(http.get, ''))",
}

local paths, values, lines = {}, {}, {}

local function meet(path, value)
  local kind = type(value)
  local has_identity = kind ~= "string" and kind ~= "number" and kind ~= "boolean"
  lines[#lines + 1] = path .. (paths[value] and " = " .. paths[value] or ": " .. kind)
  if has_identity and not paths[value] then paths[value], values[#values + 1] = path, value end
end

local function index(value, key) return value[key] end

local function explore(value)
  local path, keys = paths[value], {}
  if type(value) == "table" then
    for key in next, value do keys[#keys + 1] = key end
  elseif type(value) == "userdata" then
    for word in words:gmatch("%S+") do
      local ok, method = pcall(index, value, word)
      if ok and method ~= nil then keys[#keys + 1] = word end
    end
  end
  table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
  for _, key in ipairs(keys) do
    assert(type(key) == "string" or type(key) == "number", "a key is an object")
    meet((value == _G and "" or path .. ".") .. key, value[key])
  end
  if getmetatable(value) ~= nil then meet("getmetatable(" .. path .. ")", getmetatable(value)) end
end

local explored = 0
local function explore_all()
  while explored < #values do
    explored = explored + 1
    explore(values[explored])
  end
end

meet("_G", _G)
explore_all()
for _, expression in ipairs(RESULTS) do
  local ok, result = pcall(load("return " .. expression))
  if ok then meet(expression, result) end
  explore_all()
end
for _, plain in ipairs({ 0, true }) do assert(getmetatable(plain) == nil) end
assert(getmetatable(nil) == nil)

if mode == "list" then return table.concat(lines, "\n") end

if mode == "tables" then
  local addresses = {}
  for _, value in ipairs(values) do
    if type(value) == "table" then addresses[#addresses + 1] = ("%p"):format(value) end
  end
  rawset(_G, "kept", values)
  return table.concat(addresses, "\n")
end

math.randomseed(7)
for _, option in ipairs({ "stop", "generational", "setpause", "setstepmul" }) do
  collectgarbage(option, 1)
end
if warn then warn("@off") end

local next, pcall, rawset, setmetatable, type = next, pcall, rawset, setmetatable, type
local function spoiled() return "spoiled" end
local function assign(value, key) value[key] = "spoiled" end
local keys = {}
for word in words:gmatch("%S+") do keys[#keys + 1] = word end

for i = 1, #values do
  local value = values[i]
  if type(value) == "table" then
    for key in next, value do rawset(value, key, "spoiled") end
    rawset(value, "spoiled", "spoiled")
  else
    for k = 1, type(value) == "userdata" and #keys or 1 do pcall(assign, value, keys[k]) end
  end
  pcall(setmetatable, value, { __index = spoiled, __newindex = spoiled, __call = spoiled })
end
return "spoiled"
