---@meta script

---The running script.
---@class scriptlib
---@field id string
script = {}

---Sends a copy of `value` to the client now, ahead of the results.
---@param value any
function script.emit(value) end

---@param done number
---@param total? number
function script.progress(done, total) end

return script
