-- The service that the call rows use. workloads/redis/library.lua is its twin.

local KEYS = 100000
local turn = 0

local function next_key()
  turn = turn % KEYS + 1
  return "key:" .. turn
end

local function increment(count) return (count or 0) + 1 end

return {
  add = function(a, b) return a + b end,
  echo = function(value) return value end,
  record = function(item) return { id = item.id, total = item.price * #item.tags } end,
  rule = function(source, ...) return select(2, assert(script.eval(source, nil, ...))) end,
  put = function(value) return store.set(next_key(), value) end,
  get = function() return store.get("key:1") end,
  increment = function() return store.update("count", increment) > 0 end,
}
