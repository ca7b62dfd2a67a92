-- Evaluates one short source again and again, one at a time.

local evaluations = ...

local count = 0
for _ = 1, evaluations do
  count = select(2, assert(script.eval("local a, b = ... return a + b", nil, count, 1)))
end
return count
