local check = require "check"

local function record(n) return {n = n, list = {1.5, ("x"):rep(50)}} end

-- The neighbour has stored "fixed:1" and "fixed:2", and checks that it can still update "key".
return {
  ["store.get"] = function()
    check.equal({store.get("fixed:1"), (store.get("absent"))}, {record(1)})
  end,
  ["store.set"] = function()
    check.equal(store.set("key", record(1), 1000), true)
    check.raises("a function", store.set, "key", {print})
  end,
  ["store.delete"] = function() check.equal({store.delete("key"), (store.get("key"))}, {true}) end,
  ["store.update"] = function()
    check.equal(store.update("key", function() return record(2) end), record(2))
  end,
  ["store.update, by two tasks"] = function()
    local function update() return store.update("key", function(old) return record(#{old}) end) end
    check.equal(task.all{update, update}[2], record(1))
  end,
  ["store.update, with an error"] = function()
    check.equal({pcall(store.update, "key", function() error(record(3)) end)}, {false, record(3)})
    check.raises("a function", store.update, "key", function() return {print} end)
  end,
  ["store.scan"] = function()
    local found = {}
    for key, value in store.scan("fixed:") do found[key] = value end
    check.equal(found, {["fixed:1"] = record(1), ["fixed:2"] = record(2)})
  end,
  ["store.wait"] = function()
    check.equal({store.wait("fixed:2"), store.wait("absent", 0.0001)}, {record(2), nil, "timeout"})
  end,
  ["store.wait, for a write"] = function()
    store.delete("key")
    local waiter = task.spawn(store.wait, "key")
    store.set("key", record(4))
    check.equal(waiter:join(), record(4))
  end,
}
