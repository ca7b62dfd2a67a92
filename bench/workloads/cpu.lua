-- Calls, arithmetic and tables, in the Lua that 5.1, 5.4 and LuaJIT share.

local rounds = ...

local function fibonacci(n)
  if n < 2 then return n end
  return fibonacci(n - 1) + fibonacci(n - 2)
end

local function count_primes(limit)
  local composite, count = {}, 0
  for n = 1, limit do composite[n] = false end
  for n = 2, limit do
    if not composite[n] then
      count = count + 1
      for multiple = n * n, limit, n do composite[multiple] = true end
    end
  end
  return count
end

local function sum_areas(count)
  local boxes, sum = {}, 0
  for n = 1, count do boxes[n] = { width = n % 10, height = 0.5 } end
  for _, box in ipairs(boxes) do sum = sum + box.width * box.height end
  return sum
end

local total = 0
for _ = 1, rounds do
  total = total + fibonacci(23) + count_primes(50000) + sum_areas(10000)
end
return total
