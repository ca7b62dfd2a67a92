-- Writes keys in a scattered order from 1,000 tasks, reads each, and scans them all.

local count = ...

local TASKS, VALUE = 1000, ("x"):rep(100)

local function for_each_key(work)
  local parts = {}
  for part = 1, TASKS do
    parts[part] = function()
      for i = part, count, TASKS do work("key:" .. i * 7919 % count) end
    end
  end
  task.all(parts)
end

for_each_key(function(key) store.set(key, VALUE) end)
for_each_key(function(key) assert(store.get(key) == VALUE) end)
local found = 0
for _ in store.scan("key:") do found = found + 1 end
return found
