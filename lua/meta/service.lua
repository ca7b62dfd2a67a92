---@meta service

---The services of the script's namespace.
---@class servicelib
service = {}

---Waits for a function of a service, and gives its results or raises its error.
---@param name string
---@param function_name string
---@param ... any
---@return any ...
function service.call(name, function_name, ...) end

return service
