-- The string and utf8 libraries, and operators on long strings.

-- Nearly as many values as a stack holds, or as fit the limit.
local function many(bytes, value)
  local list = {}
  for i = 1, math.min(240000, bytes // 512) do list[i] = value end
  return table.unpack(list)
end

return {
  { "rep of nothing", step = function() return string.rep, "", math.maxinteger end },
  { "rep of a byte", cause = "copy", step = function(bytes)
    return string.rep, "x", bytes // 3
  end },
  { "upper", cause = "copy", step = function(bytes)
    return string.upper, ("x"):rep(bytes // 4)
  end },
  { "lower", cause = "copy", step = function(bytes)
    return string.lower, ("X"):rep(bytes // 4)
  end },
  { "reverse", cause = "copy", step = function(bytes)
    return string.reverse, ("x"):rep(bytes // 4)
  end },
  { "sub", cause = "copy", call = function(bytes) return string.sub, ("x"):rep(bytes // 3), 2 end },
  { "concatenation", cause = "copy", call = function(bytes)
    return function(s) return s .. s end, ("x"):rep(bytes // 4)
  end },
  { "order of zero bytes", call = function(bytes)
    return function(a, b) return a < b end, ("\0"):rep(bytes // 4), ("\0"):rep(bytes // 4)
  end },
  { "equality", cause = "copy", call = function(bytes)
    return rawequal, ("x"):rep(bytes // 4), ("x"):rep(bytes // 4)
  end },
  { "a long key", cause = "copy", call = function(bytes)
    return function(s) return { [s:sub(2)] = true } end, ("x"):rep(bytes // 4)
  end },
  { "byte", cause = "copy", call = function(bytes)
    return string.byte, ("x"):rep(math.min(990000, bytes // 64)), 1, -1
  end },
  { "char of long numerals", step = function(bytes)
    return string.char, many(bytes, ("0"):rep(60000))
  end },
  { "tonumber", call = function(bytes) return tonumber, ("0"):rep(bytes // 3) end },
  { "tonumber with a base", call = function(bytes) return tonumber, ("0"):rep(bytes // 3), 16 end },
  { "arithmetic on a long numeral", call = function(bytes)
    return pcall, function(s) return s + 1 end, "0." .. ("1"):rep(bytes // 4)
  end },
  { "math.max of long strings", step = function(bytes)
    return math.max, many(bytes, ("x"):rep(bytes // 8))
  end },
  { "math.min with __lt", step = function(bytes)
    return math.min, many(bytes, setmetatable({}, { __lt = tostring }))
  end },
  { "format of plain text", cause = "copy", step = function(bytes)
    return string.format, ("x"):rep(bytes // 4)
  end },
  { "format with %q", cause = "copy", step = function(bytes)
    return string.format, "%q", ("x"):rep(bytes // 4)
  end },
  { "format with endless flags", call = function(bytes)
    return pcall, string.format, "%" .. ("0"):rep(bytes // 4) .. "d", 1
  end },
  { "format of wide floats", cause = "copy", step = function(bytes)
    return string.format, ("%99.99f"):rep(bytes // 4096), many(bytes, 1e308)
  end },
  { "pack with padding", cause = "copy", step = function(bytes)
    return string.pack, "c" .. bytes // 4, ""
  end },
  { "pack with spaces", step = function(bytes) return string.pack, (" "):rep(bytes // 3) end },
  { "packsize with zeros", step = function(bytes)
    return string.packsize, "c" .. ("0"):rep(bytes // 4)
  end },
  { "unpack with spaces", step = function(bytes)
    return string.unpack, (" "):rep(bytes // 3), ""
  end },
  { "os.date of conversions", step = function(bytes) return os.date, ("%%"):rep(bytes // 16) end },
  { "os.date of plain text", cause = "copy", step = function(bytes)
    return os.date, ("x"):rep(bytes // 4)
  end },
  { "utf8.len", step = function(bytes) return utf8.len, ("x"):rep(bytes // 3) end },
  { "utf8.offset", step = function(bytes) return utf8.offset, ("x"):rep(bytes // 3), bytes end },
  { "utf8.codes over continuation bytes", step = function(bytes)
    return utf8.codes(""), ("\x80"):rep(bytes // 3), 0
  end },
  { "utf8.codepoint", cause = "copy", call = function(bytes)
    return utf8.codepoint, ("x"):rep(math.min(990000, bytes // 64)), 1, -1
  end },
  { "utf8.char", call = function(bytes) return utf8.char, many(bytes, 0x20AC) end },
  { "print of numbers", step = function(bytes) return print, many(bytes, 0.1) end },
  { "warn of numbers", step = function(bytes) return warn, many(bytes, 0.1) end },
  { "io.write of nothing", call = function(bytes) return io.write, many(bytes, "") end },
  { "require of a long name", cause = "copy", call = function(bytes)
    return pcall, require, ("x"):rep(bytes // 16)
  end },
}
