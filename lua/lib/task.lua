-- The parts of the task module that are plain Lua. All scripts of a VM share these functions, so
-- they keep no state.

---@alias luad.Type fun(value: any): string
---@alias luad.Error fun(message: string, level: integer)

---@type tasklib, luad.Lock, luad.Type, luad.Error
local task, lock_methods, type, error = ...
local spawn, sleep, now = task.spawn, task.sleep, task.now
local acquire = lock_methods.acquire

---@param period number
---@param f function
local function repeat_forever(period, f)
  local due = now() + period
  while true do
    sleep(due - now())
    f()
    -- Keep to the original beat, and skip the runs that a slow one has overlapped.
    local late = now() - due
    due = due + (late > 0 and late - late % period or 0) + period
  end
end

---@param seconds number
---@param f function
---@return luad.Task
function task.every(seconds, f)
  if type(seconds) ~= "number" or seconds ~= seconds or seconds <= 0 then
    error("bad argument #1 to 'every' (a positive number of seconds expected)", 2)
  elseif type(f) ~= "function" then
    error("bad argument #2 to 'every' (function expected, got " .. type(f) .. ")", 2)
  end
  return spawn(repeat_forever, seconds, f)
end

---@param lock luad.Lock
---@param f function
---@param ... any
---@return any ...
function lock_methods.with(lock, f, ...)
  local _ <close> = acquire(lock)
  return f(...)
end
