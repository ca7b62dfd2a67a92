-- A number goes to a worker and comes back one higher, over unbuffered channels.

local trips = ...

local there, back = channel.new(), channel.new()
thread.spawn(function(inbox, outbox)
  for number in inbox:each() do outbox:send(number + 1) end
end, there, back)
local count = 0
for _ = 1, trips do
  there:send(count)
  count = back:recv()
end
there:close()
return count
