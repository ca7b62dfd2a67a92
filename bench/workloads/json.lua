-- Encodes and decodes 300,000 records, in lists of the given length.

local length = ...

local codec = rawget(_G, "json") or require("cjson")
local list = {}
for id = 1, length do
  list[id] = { id = id, name = "widget " .. id, price = id + 0.25, tags = { "a", "b", "c" } }
end
local records = 0
while records < 300000 do records = records + codec.decode(codec.encode(list))[length].id end
return records
