-- Tasks sleep all at once. Nine in ten are cancelled, and the others wake.

local count = ...

local sleepers, ended = {}, 0
for i = 1, count do sleepers[i] = task.spawn(task.sleep, i % 10 == 0 and 0.001 or 100 + i % 977) end
task.yield()
for i, sleeper in ipairs(sleepers) do
  if i % 10 ~= 0 then sleeper:cancel() end
end
for i, sleeper in ipairs(sleepers) do
  if pcall(sleeper.join, sleeper) == (i % 10 == 0) then ended = ended + 1 end
end
return ended
