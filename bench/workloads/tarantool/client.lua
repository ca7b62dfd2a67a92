-- Calls `add` from many fibers on one connection, and prints the rate.

local address, password, calls, fibers = arg[1], arg[2], tonumber(arg[3]), tonumber(arg[4])

local fiber, clock = require "fiber", require "clock"
local connection = require("net.box").connect(address, { user = "bench", password = password })
local finished, left = fiber.channel(fibers), calls
local started = clock.monotonic()
for _ = 1, fibers do
  fiber.create(function()
    local right = true
    while right and left > 0 do
      left = left - 1
      right = select(2, pcall(connection.call, connection, "add", { 2, 3 })) == 5
    end
    finished:put(right)
  end)
end
for _ = 1, fibers do assert(finished:get(), "a wrong answer") end
print(calls / (clock.monotonic() - started))
os.exit(0)
