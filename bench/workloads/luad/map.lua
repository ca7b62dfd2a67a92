-- Rounds of cpu.lua, spread over every core.

local rounds, _, cpu_source = ...

local items, total = {}, 0
for i = 1, rounds do items[i] = 1 end
for _, result in ipairs(thread.map(cpu_source, items)) do total = total + result end
return total
