-- Pattern matching.

return {
  { "trim on inner spaces", step = function()
    return string.match, "a" .. (" "):rep(1e5) .. "b", "^%s*(.-)%s*$"
  end },
  { "optional items", step = function()
    return string.find, ("a"):rep(60), ("a?"):rep(60) .. ("a"):rep(60)
  end },
  { "a repeated set", step = function()
    return string.find, ("a"):rep(1e6), "^[" .. ("b"):rep(1e4) .. "a]*"
  end },
  { "a repeated class", step = function(bytes)
    return string.find, ("a"):rep(bytes // 3), "^%a*"
  end },
  { "the end of a long set", step = function(bytes)
    return string.match, "", "^[" .. ("b"):rep(bytes // 4) .. "]"
  end },
  { "a search in a long set", step = function(bytes)
    return string.match, "a", "^[" .. ("b"):rep(bytes // 4) .. "]"
  end },
  { "frontiers", step = function()
    return string.find, ("a"):rep(1e6), "%f[" .. ("b"):rep(1e4) .. "]"
  end },
  { "balance", step = function(bytes) return string.match, ("("):rep(bytes // 3), "^%b()" end },
  { "back references", step = function() return string.find, ("a"):rep(1e6), "(.*)%1b" end },
  { "a plain needle that nearly matches", step = function()
    local half = ("a"):rep(1e6)
    return string.find, half .. half, half .. "b", 1, true
  end },
  { "a long pattern without specials", step = function(bytes)
    return string.find, "", ("\0"):rep(bytes // 3)
  end },
  { "gmatch", step = function() return string.gmatch(("a"):rep(1e6), "a*b") end },
  { "gsub of every byte", cause = "copy", step = function(bytes)
    return string.gsub, ("a"):rep(bytes // 8), ".", "b"
  end },
  { "empty captures in a replacement", step = function(bytes)
    return string.gsub, "", "^(x?)", ("%1"):rep(bytes // 8)
  end },
  { "large captures", step = function(bytes)
    return string.match, ("a"):rep(bytes // 48), ("("):rep(32) .. ".*" .. (")"):rep(32)
  end },
}
