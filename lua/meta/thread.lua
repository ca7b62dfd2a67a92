---@meta thread

---Lua text, or a function that has no upvalue but `_ENV`.
---@alias luad.Source string|function

---Workers: Lua states of their own that run in parallel. Values reach them by copy.
---@class threadlib
thread = {}

---Starts a worker at once.
---@param source luad.Source
---@param ... any Its arguments.
---@return luad.Task
function thread.spawn(source, ...) end

---Calls `source` with each item, on every core. Raises the error of the earliest item that fails.
---@param source luad.Source
---@param list any[]
---@return any[] results The first result of each call, in order.
function thread.map(source, list) end

---Runs `f` in this VM and `source` in a worker. When both have ended, gives `f`'s results or raises
---its error. The worker's error is only logged.
---@param f function
---@param source luad.Source
---@param ... any The arguments of `source`.
---@return any ...
function thread.fork(f, source, ...) end

---The id of the OS thread that is running the caller.
---@return integer
function thread.id() end

return thread
