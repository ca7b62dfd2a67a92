---@meta task

---Tasks: functions that run concurrently inside one script. Between two waits, no other task of
---the script runs. Times are in seconds.
---@class tasklib
task = {}

---@class luad.Task
local Task = {}

---Waits for the task and gives its results, or raises its error. After `timeout`: nil, "timeout".
---@param timeout? number
---@return any ...
function Task:join(timeout) end

---Makes the task stop where it waits. Its `<close>` handlers run. Closing the handle does the same.
function Task:cancel() end

---@return "running"|"done"|"failed"|"cancelled"
function Task:status() end

---Starts a task, which runs when the caller next waits.
---@param f function|thread A function, or a coroutine that has not started.
---@param ... any Its arguments.
---@return luad.Task
function task.spawn(f, ...) end

---@param seconds number Zero or less is `task.yield()`; `math.huge` lasts until cancelled.
function task.sleep(seconds) end

---Lets the script's other ready tasks run.
function task.yield() end

---A clock that never goes back, from an arbitrary start.
---@return number
function task.now() end

---Calls `f` in a child task, and interrupts it after `seconds`, whether it waits or computes.
---@param seconds number
---@param f function
---@param ... any Its arguments.
---@return boolean finished
---@return any ... Its results, or "timeout".
function task.timeout(seconds, f, ...) end

---Runs the functions concurrently. An error cancels the rest and is raised.
---@param functions function[]
---@return any[] results The first result of each, in order.
function task.all(functions) end

---Runs the functions concurrently. The first to end cancels the rest, and its outcome counts.
---@param functions function[]
---@return any ...
function task.race(functions) end

---Calls `f` every `seconds` until cancelled. Runs never overlap; those that would are skipped.
---@param seconds number
---@param f function
---@return luad.Task
function task.every(seconds, f) end

---Admits one task at a time, in order. A holder that fails or is cancelled lets go.
---@class luad.Lock
local Lock = {}

---Gives the lock itself, for a `<close>` variable that releases it.
---@param timeout? number
---@return luad.Lock? lock
---@return "timeout"? reason
function Lock:acquire(timeout) end

function Lock:release() end

---Calls `f` while holding the lock, and gives its results.
---@param f function
---@param ... any Its arguments.
---@return any ...
function Lock:with(f, ...) end

---@return luad.Lock
function task.lock() end

return task
