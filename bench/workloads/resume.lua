-- A bare resume and yield: the yardstick by which figures from another machine are scaled.

local pairs_wanted = ...

local resume, yield = coroutine.resume, coroutine.yield
local count = 0
local co = coroutine.create(function()
  while true do
    count = count + 1
    yield()
  end
end)
for _ = 1, pairs_wanted do resume(co) end
return count
