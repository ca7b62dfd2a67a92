-- Starts a task and waits for its result, one at a time.

local tasks = ...

local function increment(n) return n + 1 end
local count = 0
for _ = 1, tasks do count = task.spawn(increment, count):join() end
return count
