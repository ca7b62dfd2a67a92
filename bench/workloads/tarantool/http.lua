-- Makes small GET requests from 50 fibers.

local requests, pause, url = ...

local fiber = require "fiber"
local client = require("http.client").new({ max_connections = 50 })
local left, answered, finished = requests, 0, fiber.channel(50)
for _ = 1, 50 do
  fiber.create(function()
    while left > 0 do
      left = left - 1
      local response = client:get(url, { keepalive_idle = 60, keepalive_interval = 60 })
      if response.body == "hello" then answered = answered + 1 end
    end
    finished:put(true)
  end)
end
for _ = 1, 50 do finished:get() end
pause()
return answered
