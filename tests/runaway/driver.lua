-- Runs an entry of the catalogue. Each family is a module that lists
-- entries, which have:
--
--   [1]       The name.
--   run       A function that is the runaway itself. Or else:
--   call      A function that gives a function and its arguments, which are then called for ever.
--   step      The same, for a call so long that a timeout must be able to interrupt it.
--   kind      The error that ends the script. The default is "cpu".
--   says      A part of its message.
--   cause     Why a neighbour may wait longer than for a slice: "collection", or "copy" for one
--             pass at the speed of memory over a large string, table or stack.
--   isolated  It runs in a VM of its own.
--
-- Each function is given the script's memory limit in bytes, and takes its sizes from that.

-- Sets the runaway apart from its preparations, which also take time and can delay a neighbour.
local function begin()
  print("began")
  task.sleep(0.002)
end

local function repeat_call(once, f, ...)
  begin()
  if once then return print(task.timeout(0.001, f, ...)) end
  while true do f(...) end
end

-- Without a name, this lists the family. With `once`, it tries to interrupt a step.
return function(family, name, bytes, once)
  for _, entry in ipairs(require(family)) do
    if not name then
      print(entry[1], entry.kind or "cpu", entry.cause or "", entry.says or "",
        entry.isolated or "", entry.step and "step" or "")
    elseif entry[1] == name and entry.run then
      begin()
      return entry.run(bytes)
    elseif entry[1] == name then
      return repeat_call(once, (entry.call or entry.step)(bytes))
    end
  end
end
