-- Many tasks wait on one channel. The driver reads the process's memory at each pause.

local tasks, pause = ...

local gate = channel.new()
local waiting, woken = 0, 0
local function wait()
  waiting = waiting + 1
  gate:recv()
  woken = woken + 1
end

pause()
for _ = 1, tasks do task.spawn(wait) end
while waiting < tasks do task.yield() end
pause()
assert(woken == 0)
gate:close()
while woken < tasks do task.yield() end
return woken
