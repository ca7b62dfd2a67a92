-- The scheduler coroutine: one for each VM, anchored in its registry. It takes the VM's messages
-- and chooses the script to run next. C++ runs that script's ready tasks for a slice, and enforces
-- the limits.
--
-- It is never interrupted, and has no globals. It must not index a string either: the string
-- metatable in place belongs to whichever script ran last.

---@alias luad.Script lightuserdata

---Delivers messages and fires timers. Gives the time in nanoseconds, and the first two scripts that
---have become runnable.
---@alias luad.Dispatch fun(): integer, luad.Script?, luad.Script?
---The next script that has become runnable.
---@alias luad.NextWoken fun(): luad.Script?
---Gives whether the script is still runnable, whether it has ended, whether the VM's turn on its
---thread is over, and the nanoseconds that it used.
---@alias luad.Run fun(script: luad.Script): boolean, boolean, boolean, integer
---Collects a little garbage, if that is worth it, and gives the thread back to the host.
---@alias luad.EndTurn fun(idle: boolean)

---@type luad.Dispatch, luad.NextWoken, luad.Run, luad.EndTurn, integer
local dispatch, next_woken, run, end_turn, slice = ...

---@class luad.Queue
---@field first integer
---@field last integer
---@field [integer] luad.Script?

-- Scripts that have just woken go ahead of those that used up their slice.
local woken = { first = 1, last = 0 } ---@type luad.Queue
local busy = { first = 1, last = 0 } ---@type luad.Queue
local runnable_count = 0

-- When each script will have made up for the time that it used. Until then it wakes into the busy
-- queue, so that many short sleeps earn no more than an equal share.
local repaid_at = {} ---@type table<luad.Script, integer>

-- The time that woken scripts have had since a busy one last ran.
local woken_streak = 0

---@param queue luad.Queue
---@param script luad.Script
local function push(queue, script)
  local last = queue.last + 1
  queue.last, queue[last] = last, script
  runnable_count = runnable_count + 1
end

---@param queue luad.Queue
---@return luad.Script
local function pop(queue)
  local first = queue.first
  local script = queue[first] ---@cast script -nil
  queue[first] = nil
  if first == queue.last then
    queue.first, queue.last = 1, 0
  else
    queue.first = first + 1
  end
  runnable_count = runnable_count - 1
  return script
end

---Runs the script whose turn it is among those in the queues.
---@param now integer
---@return luad.Script script
---@return boolean runnable
---@return boolean ended
---@return boolean turn_over
local function run_next(now)
  -- After a slice's worth of woken scripts a busy one has a turn, so nobody starves.
  local take_woken = woken.last > 0 and (busy.last == 0 or woken_streak < slice)
  local rivals = runnable_count
  local script = pop(take_woken and woken or busy)
  local runnable, ended, turn_over, used = run(script)
  woken_streak = take_woken and woken_streak + used or 0

  -- Each moment of running takes as many to repay as there were scripts that wanted it. An idle
  -- script has one slice in hand, and waiting in the busy queue clears every debt.
  local from = take_woken and repaid_at[script] or 0
  local credit = now - slice * rivals
  repaid_at[script] = (from > credit and from or credit) + used * rivals
  return script, runnable, ended, turn_over
end

while true do
  local now, script, other = dispatch()
  local runnable, ended, turn_over
  if other or runnable_count > 0 then
    while script do
      push((repaid_at[script] or now) <= now and woken or busy, script)
      script, other = other, other and next_woken()
    end
    script, runnable, ended, turn_over = run_next(now)
  elseif script then
    -- With no rival it takes nothing from anybody.
    runnable, ended, turn_over = run(script)
  end

  if not script then
    end_turn(true)
  else
    if ended then repaid_at[script] = nil end
    if runnable then push(busy, script) end
    if turn_over then end_turn(false) end
  end
end
