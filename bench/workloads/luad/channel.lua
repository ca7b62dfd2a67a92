-- A number goes to another task and comes back one higher, over unbuffered channels.

local trips = ...

local there, back = channel.new(), channel.new()
task.spawn(function()
  for _ = 1, trips do back:send(there:recv() + 1) end
end)
local count = 0
for _ = 1, trips do
  there:send(count)
  count = back:recv()
end
return count
