-- Makes a script's `require`. It is Lua so that a module's top level waits like any other code.

---Gives the module's chunk and its file, or nil and the reason.
---@alias luad.FindModule fun(name: string): function?, string
---Whether the calling task holds the lock.
---@alias luad.Holds fun(lock: luad.Lock): boolean

---@type luad.FindModule, (fun(): luad.Lock), luad.Holds, luad.Type, luad.Error
local find_module, new_lock, holds, type, error = ...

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

    ---@type function?, string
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
