-- 100 fibers take turns.

local switches = ...

local fiber = require "fiber"
local yield = fiber.yield
local count, fibers = 0, {}
for i = 1, 100 do
  fibers[i] = fiber.new(function()
    for _ = 1, switches / 100 do
      yield()
      count = count + 1
    end
  end)
  fibers[i]:set_joinable(true)
end
for _, each in ipairs(fibers) do each:join() end
return count
