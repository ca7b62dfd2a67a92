-- The service that shares the VM, and every limit, with the scripts that are refused memory.

local check = require "check"

local quota = tonumber(script.secret("quota"))
local calls = 0

for n = 1, 2 do store.set("fixed:" .. n, {n = n, list = {1.5, ("x"):rep(50)}}) end

-- Has `quota` tasks wait in `f` at once, and raises if one cannot.
local function fill(f, ...)
  local tasks, problem = {}, nil
  for i = 1, quota do
    tasks[i] = task.spawn(function(...) problem = select(2, pcall(...)) or "ended" end, f, ...)
  end
  task.yield()
  for _, t in ipairs(tasks) do t:cancel() end
  for _, t in ipairs(tasks) do pcall(t.join, t) end
  check.equal(problem, nil)
end

return {
  echo = function(...) return ... end,
  raise = error,

  -- Collecting makes the next attempt allocate anew the short strings that the last one made.
  count = function()
    collectgarbage()
    calls = calls + #json.decode('["x"]')
    return calls
  end,

  -- Raises, or passes its deadline, if a lock or a place in a queue is still taken.
  use_shared = function()
    local shared = channel.open("shared")
    while shared:recv(0) do end
    shared:send("mine")
    check.equal(shared:recv(0), "mine")
    check.equal(store.update("key", function() return "mine" end), "mine")
  end,

  -- Raises if a part of any quota is.
  fill_quotas = function()
    collectgarbage()
    local named = {}
    for i = 1, quota do named[i] = channel.open("probe " .. i) end
    check.equal(#named, quota)
    fill(function() coroutine.wrap(task.sleep)(math.huge) end)
    fill(function()
      local worker <close> = thread.spawn("task.sleep(math.huge)")
      worker:join()
    end)
    fill(http.get, script.secret("url") .. "/hang")
  end,
}
