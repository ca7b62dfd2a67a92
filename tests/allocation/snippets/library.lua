-- Lua's own libraries, in whose loops the patch polls. Their buffers move to the heap past 1 KiB.

local equal = require("check").equal

local big = ("ab"):rep(1000)

return {
  ["string.byte"] = function() equal(#{big:byte(1, 100)}, 100) end,
  ["string.char"] = function() equal(string.char(big:byte(1, -1)), big) end,
  ["string.find"] = function() equal({big:find("(ba)(b)")}, {2, 4, "ba", "b"}) end,
  ["string.format"] = function() equal(("%s%q%5.1f"):format(big, "", 1), big .. '""  1.0') end,
  ["string.gmatch"] = function() equal(big:gmatch("b.*")(), big:sub(2)) end,
  ["string.gsub"] = function() equal(big:gsub("a", string.upper), ("Ab"):rep(1000)) end,
  ["string.len"] = function() equal(big:len(), 2000) end,
  ["string.lower"] = function() equal(big:lower(), big) end,
  ["string.match"] = function() equal(big:match("^(.*)b$") .. "b", big) end,
  ["string.pack"] = function() equal(string.pack("z", big), big .. "\0") end,
  ["string.packsize"] = function() equal(string.packsize("i4i8"), 12) end,
  ["string.rep"] = function() equal(("a"):rep(1000, "b") .. "b", big) end,
  ["string.reverse"] = function() equal(big:reverse(), ("ba"):rep(1000)) end,
  ["string.sub"] = function() equal(big:sub(3), ("ab"):rep(999)) end,
  ["string.unpack"] = function() equal({string.unpack("c2000", big)}, {big, 2001}) end,
  ["string.upper"] = function() equal(big:upper(), ("AB"):rep(1000)) end,
  ["table.concat"] = function() equal(table.concat({big, 1.5, big}), big .. "1.5" .. big) end,
  ["table.insert"] = function()
    local t = {1}
    table.insert(t, 1, 2)
    equal(t, {2, 1})
  end,
  ["table.move"] = function() equal(table.move({1, 2, 3}, 1, 3, 1, {}), {1, 2, 3}) end,
  ["table.pack"] = function() equal(table.pack(1), {1, n = 1}) end,
  ["table.remove"] = function() equal(table.remove({1, 2}, 1), 1) end,
  ["table.sort"] = function()
    local t = {3, 1, 2}
    table.sort(t, function(a, b) return task.yield() or big .. a < big .. b end)
    equal(t, {1, 2, 3})
  end,
  ["table.unpack"] = function() equal(select("#", table.unpack({}, 1, 200)), 200) end,
  ["utf8.char"] = function() equal(utf8.char(big:byte(1, -1)), big) end,
  ["utf8.codepoint"] = function() equal(#{utf8.codepoint(big, 1, 100)}, 100) end,
  ["utf8.codes"] = function() for _, code in utf8.codes("é") do equal(code, 233) end end,
  ["utf8.len"] = function() equal(utf8.len(big), 2000) end,
  ["utf8.offset"] = function() equal(utf8.offset("éa", 2), 3) end,
}
