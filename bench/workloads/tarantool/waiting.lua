-- Many fibers wait on one channel. The driver reads the process's memory at each pause.

local fibers, pause = ...

local fiber = require "fiber"
local gate = fiber.channel()
local waiting, woken = 0, 0
local function wait()
  waiting = waiting + 1
  gate:get()
  woken = woken + 1
end

pause()
for _ = 1, fibers do fiber.new(wait) end
while waiting < fibers do fiber.yield() end
pause()
assert(woken == 0)
gate:close()
while woken < fibers do fiber.yield() end
return woken
