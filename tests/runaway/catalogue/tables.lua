-- The table library, growing tables, and values that cross a boundary.

local function lying() return setmetatable({}, { __len = function() return (1 << 31) - 2 end }) end

local function fill(count, key)
  local t = {}
  for i = 1, count do t[key(i)] = i end
  return t
end

local function same(i) return i end

-- Small in memory, and of exponential size as text.
local function doubled()
  local t = { ("x"):rep(30) }
  for _ = 1, 60 do t = { t, t } end
  return t
end

local function shuffled_chain(count, table_for)
  local keys = {}
  for i = 1, count do keys[i] = {} end
  for i = count, 2, -1 do
    local j = math.random(i)
    keys[i], keys[j] = keys[j], keys[i]
  end
  for i = 2, count do table_for(i)[keys[i - 1]] = keys[i] end
  return keys[1]
end

return {
  { "move", step = function() return table.move, {}, 1, math.maxinteger - 1, 1 end },
  { "insert with a lying __len", step = function() return table.insert, lying(), 1, nil end },
  { "remove with a lying __len", step = function() return table.remove, lying(), 1 end },
  { "concat of endless items", cause = "copy", step = function(bytes)
    return table.concat, setmetatable({}, { __index = rawlen }), "", 1, bytes // 8
  end },
  { "sort", step = function(bytes)
    local t = {}
    for i = 1, bytes // 128 do t[i] = i * 7919 % 1000003 end
    return table.sort, t
  end },
  { "sort with a lying __len", step = function()
    local t = lying()
    getmetatable(t).__index, getmetatable(t).__newindex = rawlen, type
    return table.sort, t
  end },
  { "unpack and pack", cause = "copy", call = function(bytes)
    return function() table.pack(table.unpack({}, 1, math.min(990000, bytes // 64))) end
  end },
  { "varargs", cause = "copy", call = function(bytes)
    local function count(...) return select("#", ...) end
    return count, table.unpack({}, 1, math.min(190000, bytes // 256))
  end },
  { "next over an emptied table", cause = "copy", call = function(bytes)
    local t = fill(bytes // 64, same)
    for i = 1, #t do t[i] = nil end
    return next, t
  end },

  { "a growing array", cause = "collection", call = function(bytes)
    return fill, bytes // 64, same
  end },
  { "a growing hash", cause = "collection", call = function(bytes)
    return fill, bytes // 128, function(i) return i * 7919 end
  end },
  { "a hash that grows by rawset", cause = "collection", call = function(bytes)
    return function()
      local t = {}
      for i = 1, bytes // 128 do rawset(t, i + 0.5, i) end
    end
  end },
  { "many short strings", cause = "collection", call = function(bytes)
    return fill, bytes // 256, tostring
  end },
  { "a full hash that is rehashed for each key", cause = "collection", call = function(bytes)
    local size = 1 << math.floor(math.log(bytes // 128, 2))
    local t, last = fill(size, function(i) return -i end), size
    return function()
      last = last + 1
      t[size - last], t[-last] = nil, true
    end
  end },
  { "integers that collide in stock Lua", call = function()
    return fill, 70000, function(i) return i * 65535 * 131071 end
  end },
  { "floats that collide in stock Lua", call = function()
    return fill, 70000, function(i) return 1 + i * 2 ^ -52 end
  end },
  { "a shuffled chain of weak keys", cause = "collection", call = function()
    local weak = setmetatable({}, { __mode = "k" })
    return collectgarbage, "collect", weak, shuffled_chain(30000, function() return weak end)
  end },
  { "a chain across many weak tables", cause = "collection", call = function()
    local tables, mode = {}, { __mode = "k" }
    for i = 1, 10000 do tables[i] = setmetatable({}, mode) end
    local first = shuffled_chain(#tables, function(i) return tables[i * 7919 % #tables + 1] end)
    return collectgarbage, "collect", tables, first
  end },
  { "a search for a function's name", isolated = true, step = function(bytes)
    local wide = fill(bytes // 4096, tostring)
    for i = 1, 10000 do package.loaded["m" .. i] = wide end
    return pcall, ipairs({}), 1, {}
  end },

  { "json.encode of shared tables", cause = "copy", step = function()
    return pcall, json.encode, doubled()
  end },
  { "send of shared tables", cause = "copy", step = function()
    local c = channel.new(1)
    return pcall, c.send, c, doubled()
  end },
  { "a result of shared tables", kind = "value", cause = "copy", run = doubled },
  { "an error of shared tables", kind = "runtime", cause = "copy", run = function()
    error(doubled())
  end },
  { "json.decode of many values", cause = "collection", step = function(bytes)
    return json.decode, "[" .. ("1.5,"):rep(bytes // 64) .. "0]"
  end },
  { "json.decode of many keys", cause = "collection", step = function(bytes)
    return json.decode, json.encode(fill(bytes // 512, function(i) return "k" .. i end))
  end },
  { "select among many channels", call = function(bytes)
    local list = {}
    for i = 1, math.min(65536, bytes // 2048) do list[i] = channel.new() end
    return channel.select, list, 0
  end },
}
