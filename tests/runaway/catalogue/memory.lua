-- Scripts that hold ever more.

-- An entry that keeps whatever `make` gives.
local function hoard(name, make, entry)
  entry = entry or { kind = "memory" }
  entry[1], entry.cause = name, "collection"
  entry.run = function(bytes)
    local kept = {}
    for i = 1, math.huge do kept[i] = make(i, bytes) end
    return kept
  end
  return entry
end

local function forever() task.sleep(math.huge) end

-- A task that has come to its first wait.
local function waiting(f, ...)
  local handle = task.spawn(f, ...)
  task.yield()
  return handle
end

local KILOBYTE = ("x"):rep(1000)

return {
  { "one string", kind = "memory", run = function(bytes) return #("x"):rep(4 * bytes) end },
  { "a string that doubles", kind = "memory", cause = "copy", run = function()
    local s = "x"
    while true do s = s .. s end
  end },
  { "a string that doubles under pcall", kind = "memory", cause = "copy", run = function()
    local s = "x"
    while true do pcall(function() s = s .. s end) end
  end },
  { "a buffer", kind = "memory", cause = "copy", run = function()
    return KILOBYTE:rep(1000):gsub(".", KILOBYTE)
  end },
  { "one hash", kind = "memory", cause = "collection", run = function()
    local t = {}
    for i = 1, math.huge do t[-i] = i end
    return t
  end },
  { "a linked list", kind = "memory", cause = "collection", run = function()
    local list
    while true do list = { list } end
  end },
  { "a weak table of live keys", kind = "memory", cause = "collection", run = function()
    local weak, list = setmetatable({}, { __mode = "k" }), nil
    while true do
      list = { list }
      weak[list] = true
    end
  end },
  { "an endless source", kind = "memory", cause = "copy", run = function()
    local piece = ("a = 1 "):rep(1000)
    load(function() return piece end)
  end },
  hoard("one array", function(i) return i end),
  hoard("tables", function() return {} end),
  hoard("short strings", tostring),
  hoard("long strings", function(i) return KILOBYTE .. i end),
  hoard("closures", function(i) return function() return i end end),
  hoard("compiled chunks", function(i) return load("return " .. i) end),
  hoard("coroutines", function()
    local co = coroutine.create(coroutine.yield)
    coroutine.resume(co)
    return co
  end),
  hoard("tasks that never start", function() return task.spawn(forever) end),
  hoard("waiting tasks", function() return waiting(forever) end),
  hoard("timers", function() return waiting(task.every, 3600, type) end),
  hoard("errors that nobody joins", function() return waiting(error, KILOBYTE) end),
  hoard("locks", task.lock),
  hoard("channels", function() return channel.new(1) end),
  hoard("blocked senders", function()
    local c = channel.new()
    return waiting(c.send, c, KILOBYTE)
  end),
  hoard("parked stacks", function(_, bytes)
    -- Enough with each that the memory limit comes before the one on their number.
    local ballast = ("x"):rep(bytes // 512)
    return { ballast, waiting(coroutine.wrap(forever)) }
  end),
  hoard("workers", function() return thread.spawn("task.sleep(math.huge)") end),
  hoard("results of children", function()
    return select(2, script.eval("return ('x'):rep(1e5)"))
  end),
  { "queued values", kind = "memory", run = function()
    local c = channel.new(math.maxinteger)
    while true do c:send(KILOBYTE) end
  end },
  { "channels that hold themselves", kind = "memory", cause = "collection", run = function()
    while true do
      local c = channel.new(1)
      c:send({ c, KILOBYTE })
    end
  end },
  { "a worker's tables", kind = "memory", run = function()
    thread.spawn("local list while true do list = { list } end"):join()
  end },
  { "workers that start workers", kind = "memory", run = function()
    local source = "local source = ... thread.spawn(source, source):join()"
    thread.spawn(source, source):join()
  end },
  { "a named channel that nobody reads", kind = "timeout", run = function()
    local c = channel.open("runaway")
    -- What it holds would outlive the script.
    local _ <close> = setmetatable({}, { __close = function() while c:recv(0) do end end })
    while true do c:send(KILOBYTE) end
  end },

  { "output", call = function() return print, KILOBYTE end },
  { "output in one piece", cause = "copy", call = function(bytes)
    return print, ("x"):rep(bytes // 4)
  end },
  { "log lines", call = function() return log.info, KILOBYTE end },
  { "emitted values", call = function() return script.emit, { KILOBYTE } end },
  { "progress", call = function() return script.progress, 1 end },
}
