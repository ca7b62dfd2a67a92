-- A number goes to another fiber and comes back one higher, over unbuffered channels.

local trips = ...

local fiber = require "fiber"
local there, back = fiber.channel(), fiber.channel()
fiber.new(function()
  for _ = 1, trips do back:put(there:get() + 1) end
end)
local count = 0
for _ = 1, trips do
  there:put(count)
  count = back:get()
end
return count
