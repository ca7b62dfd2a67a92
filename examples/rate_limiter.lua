-- A rate limiter with a token bucket for each key.
--
--   luactl deploy limiter examples/rate_limiter.lua 5 10    # 5 a second, in bursts of up to 10
--   luactl call limiter take alice

local rate = assert(tonumber(arg[1] or 5), "the rate must be a number")
local burst = assert(tonumber(arg[2] or 10), "the burst must be a number")
assert(rate > 0 and burst >= 1, "the rate must be above 0, and the burst at least 1")

-- When each key's bucket will be full again. No call waits, so this needs no lock.
local full_at = {} ---@type table<string, number>

-- A full bucket is the same as none. In Lua a table keeps its size, so this makes a new one.
task.every(60, function()
  local now, busy = task.now(), {}
  for key, when in pairs(full_at) do
    if when > now then busy[key] = when end
  end
  full_at = busy
end)

local limiter = {}

---@param key string
---@return { allowed: boolean, remaining: integer?, retry_after: number? }
function limiter.take(key)
  assert(type(key) == "string" and #key <= 256, "the key must be a string of 256 bytes at most")
  local now = task.now()
  local missing = math.max((full_at[key] or now) - now, 0) * rate + 1
  if missing > burst then return { allowed = false, retry_after = (missing - burst) / rate } end
  full_at[key] = now + missing / rate
  return { allowed = true, remaining = math.floor(burst - missing) }
end

return limiter
