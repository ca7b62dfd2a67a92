-- Channels against a model, with seeded random steps.

local check = require("check")
local test, equal = check.test, check.equal

-- A channel as the manual describes it. `outcomes` gets what each waiting operation will return.
local function new_model(capacity, outcomes)
  local queue, senders, receivers, closed = {}, {}, {}, false
  local model = {}
  function model.send(id)
    if closed then
      outcomes[id] = "closed"
    elseif receivers[1] then
      outcomes[table.remove(receivers, 1)], outcomes[id] = id, true
    elseif #queue < capacity then
      queue[#queue + 1], outcomes[id] = id, true
    else
      senders[#senders + 1] = id
    end
  end
  function model.recv(id)
    if senders[1] then
      local sender = table.remove(senders, 1)
      queue[#queue + 1], outcomes[sender] = sender, true
    end
    outcomes[id] = table.remove(queue, 1) or closed and "closed" or nil
    if not outcomes[id] then receivers[#receivers + 1] = id end
  end
  function model.give_up(id, outcome)
    for _, line in ipairs({ senders, receivers }) do
      for i, waiting in ipairs(line) do
        if waiting == id then outcomes[table.remove(line, i)] = outcome end
      end
    end
  end
  function model.close()
    closed = true
    while senders[1] or receivers[1] do model.give_up(senders[1] or receivers[1], "closed") end
  end
  return model
end

test("every operation ends as the model says", function()
  for seed = 1, 150 do
    math.randomseed(seed)
    local capacity, expected, tasks = math.random(0, 3), {}, {}
    local c, model = channel.new(capacity), new_model(capacity, expected)
    local operations = {
      function(id, timeout) return c:send(id, timeout) end,
      function(_, timeout) return c:recv(timeout) end,
      function(_, timeout)
        local from, value, reason = channel.select({ channel.new(), c }, timeout)
        if from then return value, reason end
        return nil, value
      end,
    }
    for id = 1, 40 do
      local kind, polls = math.random(4), math.random(4) == 1
      kind = kind == 4 and 1 or kind
      tasks[id] = task.spawn(operations[kind], id, polls and 0 or nil)
      task.yield()
      model[kind == 1 and "send" or "recv"](id)
      if polls then model.give_up(id, "timeout") end
      if math.random(4) == 1 then
        local victim = math.random(id)
        tasks[victim]:cancel()
        model.give_up(victim, "cancelled")
      end
      if id == 40 or math.random(60) == 1 then
        c:close()
        model.close()
      end
    end
    for id, t in ipairs(tasks) do
      local ok, value, reason = pcall(t.join, t)
      equal({ seed, id, ok and (value or reason) or "cancelled" }, { seed, id, expected[id] })
    end
  end
end)

-- Across VMs the order of steps is not ours to choose, so the model is what must hold in any order.
-- Each party logs an operation that succeeded before it waits again, and logs never block.
local function party(role, seed, channels, log)
  math.randomseed(seed)
  local dies_after = math.random(3) == 1 and math.random(100) or math.huge
  local done, logged = {}, false
  local logger = setmetatable({}, { __close = function()
    logged = logged or log:send({ role, done })
  end })
  -- Twice, because a cancel that comes as the party ends by itself interrupts the first.
  local _ <close> = logger
  local _ <close> = logger
  local function attempt(timeout, count)
    local index = math.random(#channels)
    if role == "send" then
      local value = { seed, count, index }
      local sent, reason = channels[index]:send(value, timeout)
      return sent and value, reason
    elseif math.random(2) == 1 then
      return channels[index]:recv(timeout)
    end
    local from, value, reason = channel.select(channels, timeout)
    if from then return value, reason end
  end
  for count = 1, role == "send" and 300 or math.huge do
    if count > dies_after then error("dies", 0) end
    local timeout, value, reason, _ = math.random(0, 2) * 2e-5
    if math.random(2) == 1 then
      value, reason = attempt(timeout, count)
    else
      _, value, reason = task.timeout(timeout, attempt, nil, count)
    end
    if type(value) == "table" then done[#done + 1] = value end
    if reason == "closed" then return end
  end
end

test("no value is lost, doubled or reordered while timeouts, cancels and deaths race", function()
  local moved = 0
  for seed = 1, 12 do
    math.randomseed(seed)
    local channels = { channel.new(), channel.new(math.random(0, 4)) }
    local log, senders, receivers = channel.new(99), {}, {}
    for i = 1, 3 do
      senders[i] = thread.spawn(party, "send", seed * 10 + i, channels, log)
      receivers[i] = thread.spawn(party, "recv", seed * 10 + i + 5, channels, log)
    end
    task.sleep(math.random() * 0.01)
    senders[1]:cancel()
    receivers[1]:cancel()
    for _, worker in ipairs(senders) do pcall(worker.join, worker) end
    for _, c in ipairs(channels) do c:close() end
    for _, worker in ipairs(receivers) do pcall(worker.join, worker) end

    for _, c in ipairs(channels) do
      local left = {}
      for value in c:each() do left[#left + 1] = value end
      log:send({ "recv", left })
    end
    log:close()
    local seen = { send = {}, recv = {} }
    for entry in log:each() do
      local role, latest = entry[1], {}
      for _, value in ipairs(entry[2]) do
        local key, stream = table.concat(value, " "), value[1] .. " " .. value[3]
        assert(not seen[role][key], "twice: " .. key)
        assert(value[2] > (latest[stream] or 0), "out of order: " .. key)
        seen[role][key], latest[stream], moved = true, value[2], moved + 1
      end
    end
    for key in pairs(seen.send) do assert(seen.recv[key], "lost: " .. key) end
    for key in pairs(seen.recv) do assert(seen.send[key], "never sent: " .. key) end
  end
  assert(moved > 0)
end)
