---@meta log

---Lines for the script's client, apart from its output. Arguments are joined by spaces.
---@class loglib
log = {}

---@param ... any
function log.debug(...) end

---@param ... any
function log.info(...) end

---@param ... any
function log.warn(...) end

---@param ... any
function log.error(...) end

return log
