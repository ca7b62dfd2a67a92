#!lua name=bench
-- The functions of workloads/luad/service.lua, as Redis takes them.

redis.register_function("add", function(_, args) return args[1] + args[2] end)

redis.register_function("record", function(_, args)
  local item = cjson.decode(args[1])
  return cjson.encode({ id = item.id, total = item.price * #item.tags })
end)
