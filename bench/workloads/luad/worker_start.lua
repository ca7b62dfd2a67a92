-- Starts a worker and waits for its result, one at a time.

local workers = ...

local count = 0
for _ = 1, workers do count = thread.spawn("return ... + 1", count):join() end
return count
