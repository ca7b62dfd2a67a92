-- 100 tasks take turns.

local switches = ...

local yield = task.yield
local count, tasks = 0, {}
for i = 1, 100 do
  tasks[i] = task.spawn(function()
    for _ = 1, switches // 100 do
      yield()
      count = count + 1
    end
  end)
end
for _, each in ipairs(tasks) do each:join() end
return count
