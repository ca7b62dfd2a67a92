-- Starts a fiber and waits for its result, one at a time.

local fibers = ...

local fiber = require "fiber"
local function increment(n) return n + 1 end
local count = 0
for _ = 1, fibers do
  local child = fiber.new(increment, count)
  child:set_joinable(true)
  count = select(2, child:join())
end
return count
