-- Records go one way to a worker, which checks each.

local records = ...

local stream = channel.new(1024)
local reader = thread.spawn(function(inbox)
  local count = 0
  for record in inbox:each() do
    if record.id == count + 1 and record.tags[3] == "c" then count = count + 1 end
  end
  return count
end, stream)
for id = 1, records do
  stream:send({ id = id, name = "widget", price = 9.5, tags = { "a", "b", "c" } })
end
stream:close()
return reader:join()
