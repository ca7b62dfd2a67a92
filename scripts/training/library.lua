-- What luad adds to Lua. service.lua must be deployed as `training`.

local ROUNDS = 100000

local function pipeline(capacity, make)
  local jobs, results = channel.new(capacity), channel.new(capacity)
  local stage <close> = task.spawn(function()
    for job in jobs:each() do results:send(job) end
  end)
  for i = 1, ROUNDS do
    jobs:send(make(i))
    assert(results:recv(i % 16 == 0 and 5 or nil))
  end
  jobs:close()
  stage:join()
end

local function order(i) return { number = i, total = i / 4, lines = { "tea", "cups" } } end

for _, capacity in ipairs({ 0, 8 }) do
  for _, make in ipairs({ math.abs, function(i) return i * 1000 end, tostring, order }) do
    pipeline(capacity, make)
  end
end

local function take_turns()
  for _ = 1, ROUNDS // 10 do task.yield() end
end
task.all({ take_turns, take_turns, take_turns, take_turns, take_turns, take_turns })
for i = 1, ROUNDS do task.spawn(order, i):join() end

local lock, inboxes = task.lock(), { channel.new(1), channel.new(), channel.new(1) }
for i = 1, ROUNDS // 10 do
  task.spawn(function() inboxes[i % 3 + 1]:send(true) end)
  channel.select(inboxes, 1)
  task.timeout(1, lock.with, lock, task.yield)
  task.race({ task.yield, function() task.sleep(60) end })
  print("round", i, i / 2)
  if i % 10 == 0 then log.info("round", i) end
end

local requests, replies = channel.new(256), channel.new()
local worker = thread.spawn(function(inbox, outbox)
  for request in inbox:each() do
    if type(request) == "number" then outbox:send(request) end
  end
end, requests, replies)
for i = 1, ROUNDS do requests:send(order(i)) end
for i = 1, ROUNDS // 2 do
  requests:send(i)
  replies:recv()
end
requests:close()
worker:join()
for i = 1, ROUNDS // 50 do thread.spawn("return math.sqrt(...)", i):join() end
thread.map("return 'item ' .. ...", { ("x"):rep(999):byte(1, -1) })

for i = 1, ROUNDS // 3 do
  assert(script.eval("local order = ... return order.total > 10", nil, order(i)))
  service.call("training", "scale", i, 2)
end
for _ = 1, ROUNDS // 50 do script.eval("return string.rep('a', 3), _G.missing.field") end

local writers = {}
for n = 1, 200 do
  writers[n] = function()
    for i = 1, 50 do
      store.set(("order:%d:%d"):format(n, i), order(i))
      for _ = 1, 5 do store.get(("order:%d:1"):format(n)) end
    end
  end
end
task.all(writers)
for key in store.scan("order:1") do store.get(key) end
