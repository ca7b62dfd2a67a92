-- Many workers wait on one channel. The driver reads the process's memory at each pause.

local count, pause = ...

local source = "local ready, gate = ... ready:send(1) gate:recv() return 1"
local ready, gate, workers = channel.new(), channel.new(), {}
pause()
for i = 1, count do
  workers[i] = thread.spawn(source, ready, gate)
  ready:recv()
end
pause()
gate:close()
local ended = 0
for _, worker in ipairs(workers) do ended = ended + worker:join() end
return ended
