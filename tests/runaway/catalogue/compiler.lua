-- Sources that take long to compile, and errors in the functions that they give.

-- A reader that gives `piece(1)` to `piece(count)`.
local function reader(count, piece)
  local done = 0
  return function()
    done = done + 1
    return done <= count and piece(done) or nil
  end
end

-- A function of `f` and `n` that jumps over `skipped` to `last`.
local function skipping(skipped, last)
  return assert(load("local f, n = ... if not f then " .. skipped .. "end " .. last, "=huge"))
end

local function huge(bytes, last) return skipping(("n = -n "):rep(bytes // 64), last) end

local DEEPER = "if n > 0 then f(f, n - 1) else debug.traceback() end"

return {
  -- Short, and with an error before its end, so that the reader is called only once.
  { "a chain of or", step = function() return load, "return " .. ("a or "):rep(3200) .. ") " end },
  { "a long chain of or", step = function()
    return load, "return " .. ("a or "):rep(1e5) .. "a"
  end },
  { "breaks", step = function() return load, "while a do " .. ("break "):rep(32000) .. "end" end },
  { "labels", step = function()
    local labels = {}
    for i = 1, 30000 do labels[i] = "::l" .. i .. ":: a = 1" end
    return load, table.concat(labels, " ")
  end },
  { "jumps to jumps", step = function(bytes)
    return load, "::top:: " .. ("goto top "):rep(bytes // 256) .. "::ends:: goto ends"
  end },
  { "an endless reader", cause = "copy", step = function() return load, os.clock end },
  { "an endless comment", step = function()
    local dashes = ("-"):rep(1000)
    return load, function() return dashes end
  end },
  { "a long literal", cause = "copy", step = function(bytes)
    return load, "return '" .. ("x"):rep(bytes // 8) .. "'"
  end },
  { "a long numeral", cause = "copy", step = function(bytes)
    return load, "return 0." .. ("1"):rep(bytes // 16)
  end },
  { "many constants", cause = "collection", call = function(bytes)
    return function() load(reader(bytes // 512, function(i) return "_ = 'k" .. i .. "' " end)) end
  end },
  { "a worker from a huge function", cause = "copy", call = function(bytes)
    return function(f) thread.spawn(f, true):join() end, huge(bytes, "")
  end },
  { "children with long sources", call = function(bytes)
    local padding, count = (" "):rep(bytes // 64), 0
    return function()
      count = count + 1
      script.eval("return " .. count .. padding)
    end
  end },

  { "an error in a huge function", cause = "copy", call = function(bytes)
    return pcall, huge(bytes, "return n.a.b"), true, {}
  end },
  { "a traceback through a huge function", cause = "copy", call = function(bytes)
    local f = huge(bytes, DEEPER)
    return f, f, 40
  end },
  { "a traceback through many blank lines", call = function(bytes)
    local skipped = ("n = -n" .. ("\n"):rep(130)):rep(bytes // 1024)
    local f = skipping(skipped, DEEPER)
    return f, f, 40
  end },
  { "a traceback through a long chunk name", call = function(bytes)
    local f = assert(load("local f, n = ... " .. DEEPER, ("x"):rep(bytes // 8)))
    return f, f, 40
  end },
  { "a traceback through a long function name", cause = "copy", call = function(bytes)
    local source = "local @, n = ... if n > 0 then @(@, n - 1) else debug.traceback() end"
    local f = assert(load((source:gsub("@", ("f"):rep(bytes // 64)))))
    return f, f, 40
  end },
}
