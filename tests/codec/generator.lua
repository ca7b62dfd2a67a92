-- Random values for property tests. It runs both in a plain Lua state and in the sandbox, and one
-- seed gives the same value in each.

local generator = {}

local random = math.random
local pieces = {"a", "bc", " ", "\"", "\\", "\n", "\0", "\x1f", "\x7f", "/", "é", "語", "😀",
                "longer words"}

local function text(for_json)
  local parts = {}
  for i = 1, random(0, random(20) == 1 and 200 or 6) do parts[i] = pieces[random(#pieces)] end
  if not for_json and random(4) == 1 then parts[#parts + 1] = string.char(random(128, 255)) end
  return table.concat(parts)
end

local function scalar(for_json)
  local kind = random(7)
  if kind == 1 then return random(2) == 1 end
  if kind == 2 then return random(0) // (1 << random(0, 62)) end
  if kind == 3 then return random(-1000, 1000) / 8 end
  if kind > 4 then return text(for_json) end
  local float = string.unpack("d", string.pack("j", random(0)))
  return math.abs(float) < math.huge and float or -0.0
end

-- A value that comes back equal: its arrays have no holes.
function generator.value(depth, for_json)
  local kind = depth > 0 and random(5) or 5
  if kind == 5 then return random(10) == 1 and json.null or scalar(for_json) end
  local t = kind == 1 and json.object() or {}
  for i = 1, random(0, depth == 1 and random(10) == 1 and 100 or 5) do
    local key = i
    if kind <= 2 then
      if for_json then key = text(true) else key = scalar() end
    end
    t[key] = generator.value(depth - 1, for_json)
  end
  return kind == 2 and json.object(t) or t
end

-- Replaces or inserts one byte.
function generator.damage(bytes)
  local at = random(#bytes)
  return bytes:sub(1, at - 1) .. string.char(random(0, 255)) .. bytes:sub(at + random(0, 1))
end

-- `depth` tables inside each other.
function generator.nest(depth, key)
  local t = {}
  for _ = 2, depth do t = {[key or 1] = t} end
  return t
end

local function filled(size, key)
  local t = {}
  for i = 1, size do t[key and key .. i or i] = i end
  return t
end

-- What lies next to a rule of some form, or to a change in its encoding.
local edges = {
  function() return json.null end,
  function() return false end,
  function() return "" end,
  function() return -0.0 end,
  function() return {} end,
  function() return json.array() end,
  function() return {{}, json.array(), {json.null}, {a = json.null}} end,
  function() return {1, nil, 3} end,
  function() return json.array{[3] = 1} end,
  function() return json.object{"a", "b"} end,
  function() return {[10] = 1, [-1] = 2, [0] = 3, [0.5] = 4, [math.maxinteger] = 5} end,
  function() return {[1] = "number", ["1"] = "string"} end,
  function() return {[true] = 1} end,
  function() return {[math.huge] = 1} end,
  function() return {["\xff"] = 1} end,
  function() return {[""] = 1, ["end"] = 2, ["a b"] = 3, ["\0"] = 4} end,
  function() return {127, 128, 255, 256, 65535, 65536, (1 << 32) - 1, 1 << 32} end,
  function() return {-32, -33, -128, -129, -32768, -32769, -(1 << 31), -(1 << 31) - 1} end,
  function() return {(1 << 53) - 1, 1 - (1 << 53)} end,
  function() return 1 << 53 end,
  function() return -(1 << 53) end,
  function() return {math.maxinteger, math.mininteger} end,
  function() return {1.0, 0.1 + 0.2, 5e-324, 2.0 ^ 53 - 1, 1e15} end,
  function() return {2.0 ^ 53, 2.0 ^ 63, 1e21, 1.7976931348623157e308} end,
  function() return {0 / 0} end,
  function() return {math.huge, -math.huge} end,
  function() return "\u{7f}\u{80}\u{9b}\u{2028}\u{202e}\u{feff}\u{ffff}\u{10ffff}\27[0m" end,
  function() return {"\u{d800}", "\xc0\x80", "\xf4\x90\x80\x80", "\xe8\xaa", "\0001"} end,
  function() return {("x"):rep(31), ("x"):rep(32), ("x"):rep(255), ("x"):rep(256)} end,
  function() return {("x"):rep(65535), ("é"):rep(32768)} end,
  function() return {("\xff"):rep(255), ("\xff"):rep(256), ("\xff"):rep(65536)} end,
  function() return {filled(15), filled(16), filled(15, "k"), filled(16, "k")} end,
  function() return generator.nest(30, "k") end,
  function() return generator.nest(31) end,
  function() return generator.nest(128) end,
  function() return generator.nest(128, "k") end,
}

-- A value that can cross in the packed form. The first seeds give the edges.
function generator.sample(seed)
  if edges[seed] then return edges[seed]() end
  math.randomseed(seed)
  return generator.value(random(0, 3), seed % 3 > 0)
end

-- A value that cannot cross, and the end of the message that must say so.
function generator.spoiled(seed)
  math.randomseed(seed)
  local spoiled, path = ({print, coroutine.create(print)})[seed % 2 + 1], ""
  local cause = ("a %s cannot be sent"):format(seed % 2 == 0 and "function" or "coroutine")
  for _ = 1, random(4) do
    if random(2) == 1 then
      spoiled, path = {generator.value(2), spoiled, generator.value(2)}, "[2]" .. path
    else
      spoiled, path = {before = generator.value(2), here = spoiled}, ".here" .. path
    end
  end
  return spoiled, path .. ": " .. cause
end

return generator
