-- Tasks in several VMs work at random. Each has keys of its own, which it checks against a table,
-- and all add to a few shared counters, where no number may be given out twice or skipped.

local check = require "check"

local WORKERS, COUNTERS = 3, 2

local function work(seed, counters)
  local check = require "check" -- luacheck: ignore
  local numbers = {}

  local function client(id)
    local state = seed * 1000 + id
    local function random(n)
      state = state * 6364136223846793005 + 1442695040888963407
      return (state >> 33) % n + 1
    end
    local prefix, model = ("%d/%d/"):format(seed, id), {}
    local steps = {
      function(key) check.equal(store.get(key), model[key]) end,
      function(key) check.equal(store.wait(key, 0), model[key]) end,
      function(key)
        model[key] = { ("v"):rep(random(3000)) }
        store.set(key, model[key], random(2) == 1 and 1000 or nil)
      end,
      function(key)
        model[key] = nil
        store.delete(key)
      end,
      function(key)
        model[key] = store.update(key, function(old)
          check.equal(old, model[key])
          return random(3) > 1 and random(3) or nil
        end)
      end,
      function(key)
        -- A write that is given up may still be made, but never after a later one.
        task.timeout(0, store.set, key, "abandoned")
        model[key] = random(100)
        store.set(key, model[key])
      end,
      function()
        local found = {}
        for key, value in store.scan(prefix) do found[key] = value end
        check.equal(found, model)
      end,
      function()
        local key, runs = "counter" .. random(counters), 0
        local number = store.update(key, function(old)
          runs = runs + 1
          for _ = 1, random(20) == 1 and 200000 or 0 do end -- Long enough to be set aside.
          return (old or 0) + 1
        end)
        check.equal(runs, 1)
        assert(store.get(key) >= number)
        numbers[#numbers + 1] = { key, number }
      end,
      function()
        check.raises("no", store.update, "counter" .. random(counters), function() error("no") end)
      end,
      function()
        local key, scanned = store.scan("counter")()
        assert(not key or store.get(key) >= scanned, "a get went back in time")
      end,
    }
    for _ = 1, 100 do steps[random(#steps)](prefix .. random(4)) end
  end

  local clients = {}
  for id = 1, 10 do
    clients[id] = function() client(id) end
  end
  task.all(clients)
  return numbers
end

check.test("the store agrees with a model", function()
  local workers, given = {}, {}
  for seed = 1, WORKERS do workers[seed] = thread.spawn(work, seed, COUNTERS) end
  workers[0] = task.spawn(work, 0, COUNTERS)
  for _, worker in pairs(workers) do
    for _, pair in ipairs(worker:join()) do
      given[pair[1]] = given[pair[1]] or {}
      table.insert(given[pair[1]], pair[2])
    end
  end
  for i = 1, COUNTERS do
    local numbers = given["counter" .. i]
    table.sort(numbers)
    for position, number in ipairs(numbers) do check.equal(number, position) end
    check.equal(store.get("counter" .. i), #numbers)
  end
end)
