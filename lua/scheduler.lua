-- The scheduler coroutine: one for each VM, anchored in its registry. It takes the VM's messages and
-- chooses the script to run next. C++ runs that script's ready tasks for a slice, and enforces limits.
--
-- It is never interrupted, and has no globals. It must not index a string either: the string
-- metatable in place belongs to whichever script ran last.

---@alias luad.Script lightuserdata

---@type fun(): integer Delivers messages and fires timers. Gives the time in nanoseconds.
local dispatch,
  ---@type fun(): luad.Script? The next script that has become runnable.
  next_woken,
  ---@type fun(script: luad.Script): runnable: boolean, ended: boolean, used: integer, turn_over: boolean
  run,
  ---@type fun(): boolean Collects a little garbage, if that is worth it. Tells whether there is more.
  collect_idle,
  ---@type fun(busy: boolean) Gives the thread back to the host.
  end_turn,
  ---@type integer The length of a slice in nanoseconds.
  slice = ...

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

while true do
  local now = dispatch()
  local script = next_woken()
  while script do
    push((repaid_at[script] or now) <= now and woken or busy, script)
    script = next_woken()
  end

  if runnable_count == 0 then
    end_turn(collect_idle())
  else
    -- After a slice's worth of woken scripts a busy one has a turn, so nobody starves.
    local take_woken = woken.last > 0 and (busy.last == 0 or woken_streak < slice)
    local rivals = runnable_count
    script = pop(take_woken and woken or busy)
    local runnable, ended, used, turn_over = run(script)
    woken_streak = take_woken and woken_streak + used or 0

    if ended then
      repaid_at[script] = nil
    else
      -- Each moment of running takes as many to repay as there were scripts that wanted it. A script
      -- that has been idle starts with one slice in hand, and waiting in the busy queue clears all.
      local from = take_woken and repaid_at[script] or 0
      local credit = now - slice * rivals
      repaid_at[script] = (from > credit and from or credit) + used * rivals
      if runnable then push(busy, script) end
    end
    if turn_over then end_turn(true) end
  end
end
