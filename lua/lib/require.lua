-- Makes a script's `require`. It is Lua so that a module's top level can wait like any other code.

---@type fun(name: string): function?, string The module's chunk and its file, or nil and the reason.
local find_module,
  ---@type fun(): luad.Lock
  new_lock,
  ---@type fun(lock: luad.Lock): boolean Whether the calling task holds it.
  holds,
  ---@type fun(value: any): string
  type,
  ---@type fun(message: string, level: integer)
  error = ...

---@param loaded table<string, any>
---@param preload table<string, function>
---@return fun(name: string): any, string?
return function(loaded, preload)
  -- One lock for each module, so that tasks which ask at the same time load it once.
  local locks ---@type table<string, luad.Lock>?

  return function(name)
    if type(name) ~= "string" then
      error("bad argument #1 to 'require' (string expected, got " .. type(name) .. ")", 2)
    end
    if loaded[name] then return loaded[name] end

    local loader, origin = preload[name], ":preload:"
    if not loader then loader, origin = find_module(name) end
    if not loader then return error(origin, 2) end

    locks = locks or {}
    local lock = locks[name] or new_lock()
    locks[name] = lock
    if holds(lock) then error("module '" .. name .. "' requires itself", 2) end
    local _ <close> = lock:acquire()
    if loaded[name] then return loaded[name] end

    local module = loader(name, origin)
    if module ~= nil then
      loaded[name] = module
    elseif loaded[name] == nil then
      loaded[name] = true
    end
    return loaded[name], origin
  end
end
