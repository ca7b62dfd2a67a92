---@meta channel

---Channels: bounded queues of copied values. Times are in seconds. A timeout of 0 does not wait.
---@class channellib
channel = {}

---`#c` is the number of queued values. A `<close>` variable closes the channel.
---@class luad.Channel
---@operator len: integer
local Channel = {}

---Queues a copy of `value`, waiting while the channel is full.
---@param value any Anything but nil, functions, coroutines and tasks.
---@param timeout? number
---@return true? sent
---@return ("closed"|"timeout")? reason
function Channel:send(value, timeout) end

---Takes the next value, waiting for one. A closed channel still gives what it holds.
---@param timeout? number
---@return any value
---@return ("closed"|"timeout")? reason
function Channel:recv(timeout) end

---Iterates over received values until the channel is closed and empty.
---@return fun(): any
function Channel:each() end

function Channel:close() end

---@param capacity? integer The default, 0, makes a sender wait for its receiver.
---@return luad.Channel
function channel.new(capacity) end

---The channel that other scripts and remote clients know by `name`. It holds 1,024 values.
---@param name string
---@return luad.Channel
function channel.open(name) end

---Receives from the first of the channels that has a value, or else that is closed.
---@param channels luad.Channel[]
---@param timeout? number
---@return luad.Channel? channel Nil after a timeout.
---@return any value Nil if the channel is closed; "timeout" after a timeout.
---@return "closed"? reason
function channel.select(channels, timeout) end

return channel
