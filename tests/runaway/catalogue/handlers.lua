-- Code that runs while a script fails or is stopped.

local function spin() while true do end end

local function guard(handler) return setmetatable({}, { __close = handler }) end

-- A call that fails with very many variables still to be closed by `handler`.
local function unwinding(bytes, handler)
  local variable = guard(handler)
  local function down(n)
    local _ <close> = variable
    local _ <close> = variable
    if n == 0 then error() end
    down(n - 1)
  end
  return down, math.min(100000, bytes // 512)
end

return {
  { "a loop in __close", run = function() local _ <close> = guard(spin) end },
  { "a loop in __close after an error", run = function()
    local _ <close> = guard(spin)
    error("first")
  end },
  { "a loop in __close after the limit", run = function()
    local _ <close> = guard(function() while true do pcall(spin) end end)
    spin()
  end },
  { "a sleep in __close after the limit", run = function()
    local _ <close> = guard(function() while true do pcall(task.sleep, 60) end end)
    spin()
  end },
  { "__close that renews itself", run = function()
    local function again()
      local _ <close> = guard(again)
      task.spawn(again)
      spin()
    end
    again()
  end },
  { "a hog in __close", kind = "memory", cause = "copy", run = function()
    local function hog()
      local s = "x"
      while true do s = s .. s end
    end
    local _ <close> = guard(function() while true do pcall(hog) end end)
    hog()
  end },
  { "a loop in coroutine.close", run = function()
    local co = coroutine.create(function()
      local _ <close> = guard(spin)
      coroutine.yield()
    end)
    coroutine.resume(co)
    coroutine.close(co)
  end },
  { "a loop in a cancelled task's __close", run = function()
    local victim = task.spawn(function()
      local _ <close> = guard(spin)
      task.sleep(60)
    end)
    task.yield()
    victim:cancel()
    task.yield()
    spin()
  end },
  { "a loop in a message handler", run = function() xpcall(error, spin) end },
  { "a message handler for the limit", run = function() while true do xpcall(spin, spin) end end },
  { "a loop in an error's __tostring", run = function()
    error(setmetatable({}, { __tostring = spin }))
  end },
  { "many handlers in C", cause = "collection", call = function(bytes)
    return pcall, unwinding(bytes, tostring)
  end },
  { "many handlers in C that fail", cause = "collection", call = function(bytes)
    local down, depth = unwinding(bytes // 8, string.rep)
    return xpcall, down, debug.traceback, depth
  end },
  { "a finalizer", kind = "runtime", says = "__gc is not allowed", run = function()
    setmetatable({}, { __gc = spin })
  end },
  { "a finalizer that is added later", run = function()
    local meta = {}
    setmetatable({}, meta)
    meta.__gc = spin
    collectgarbage()
    spin()
  end },
  { "a dead coroutine at the memory limit", kind = "memory", cause = "collection", run = function()
    local dead, list = coroutine.create(type), nil
    coroutine.resume(dead, 1)
    while true do list = { list, coroutine.resume(dead) } end
  end },
}
