-- The rounds of map.lua, in a loop.

local rounds, _, cpu_source = ...

local round, total = load(cpu_source), 0
for _ = 1, rounds do total = total + round(1) end
return total
