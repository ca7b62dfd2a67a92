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

---@class luad.EvalOptions
---@field cpu? number Seconds of computing. The default is 0.1.
---@field memory? integer Bytes. The default is 16 MiB, and the most is the caller's own limit.
---@field timeout? number Seconds on the clock.
---@field name? string The file name in error messages. The default is "eval".

---It reads as its message in `tostring` and `..`.
---@class luad.EvalError
---@field kind "syntax"|"runtime"|"cpu"|"memory"|"timeout"|"value"
---@field message string
---@field traceback string
---@field value? table What was passed to `error`, if that was a table.

---Runs somebody else's code as a child script that has only the pure libraries and `json`.
---@param source string
---@param options? luad.EvalOptions
---@param ... any The child's arguments.
---@return boolean ok
---@return any|luad.EvalError result The first result, or the error.
---@return any ...
function script.eval(source, options, ...) end

---A secret that the daemon was given with `--secret`. Raises if there is none by that name.
---@param name string
---@return string
function script.secret(name) end

return script
