-- Counts the primes up to a number, on every core.
--
--   luactl wait "$(luactl submit examples/primes.lua 500000000)"

local limit = assert(math.tointeger(tonumber(arg[1] or 1e8)), "the limit must be a whole number")
local PIECE = 100000

---It runs in a worker, so it has no upvalues: all that it needs is in its argument.
---@param piece { from: integer, to: integer, finished: luad.Channel }
---@return integer
local function count_primes(piece)
  local from, to = piece.from, piece.to
  local is_prime = {}
  for i = 1, to - from + 1 do is_prime[i] = true end
  local factor = 2
  while factor * factor <= to do
    local first = math.max(factor, (from + factor - 1) // factor) * factor
    for i = first - from + 1, #is_prime, factor do is_prime[i] = false end
    factor = factor + (factor == 2 and 1 or 2)
  end
  local count = 0
  for i = 1, #is_prime do
    if is_prime[i] then count = count + 1 end
  end
  piece.finished:send(true)
  return count
end

local finished, pieces = channel.new(64), {}
for from = 2, limit, PIECE do
  pieces[#pieces + 1] = { from = from, to = math.min(from + PIECE - 1, limit), finished = finished }
end

task.spawn(function()
  for done = 1, #pieces do
    finished:recv()
    script.progress(done, #pieces)
  end
end)

local total = 0
for _, count in ipairs(thread.map(count_primes, pieces)) do total = total + count end
return total
