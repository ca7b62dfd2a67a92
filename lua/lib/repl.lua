-- Rewrites a REPL's line so that its outermost locals are globals, which the next line can see.

---@alias luad.Find fun(s: string, what: string, at: integer, plain?: true): integer?, integer?, any
---@alias luad.Sub fun(text: string, first: integer, last?: integer): string

---@type luad.Find, luad.Sub, fun(list: string[]): string
local find, sub, concat = ...

local NESTING = {
  ["function"] = 1, ["do"] = 1, ["if"] = 1, ["repeat"] = 1, ["end"] = -1, ["until"] = -1,
}

---Where the long string that starts at `at` ends, if one does.
---@param text string
---@param at integer
---@return integer?
local function end_of_long_string(text, at)
  local _, last, level = find(text, "^%[(=*)%[", at)
  if last then _, last = find(text, "]" .. level .. "]", last, true) end
  return last
end

---@param text string
---@param at integer
---@return integer
local function end_of_token(text, at)
  local first = sub(text, at, at)
  if first ~= '"' and first ~= "'" then
    local _, last = find(text, "^[%w_]+", at)
    return last or end_of_long_string(text, at) or at
  end
  while true do
    at = find(text, "[\\" .. first .. "]", at + 1) or #text
    if sub(text, at, at) ~= "\\" then return at end
    at = at + 1
  end
end

---Splits the text into tokens, and the space and comments before each and after the last.
---@param text string
---@return string[] tokens
---@return string[] gaps
local function split(text)
  local tokens, gaps, taken = {}, {}, 0
  local at = find(text, "%S", 1)
  while at do
    local last ---@type integer
    if sub(text, at, at + 1) == "--" then
      last = end_of_long_string(text, at + 2) or find(text, "[\r\n]", at) or #text
    else
      last = end_of_token(text, at)
      gaps[#gaps + 1], tokens[#tokens + 1] = sub(text, taken + 1, at - 1), sub(text, at, last)
      taken = last
    end
    at = find(text, "%S", last + 1)
  end
  gaps[#gaps + 1] = sub(text, taken + 1)
  return tokens, gaps
end

---Makes an assignment of the declaration at `first`, unless it has a variable to close.
---@param tokens string[]
---@param first integer
local function drop_local(tokens, first)
  if tokens[first + 1] ~= "function" then
    local last = first - 1
    repeat
      last = last + 2
      if tokens[last + 1] == "<" then
        if tokens[last + 2] == "close" then return end
        last = last + 3
      end
    until tokens[last + 1] ~= ","
    for i = first, last do
      if tokens[i] == "<" then tokens[i], tokens[i + 1], tokens[i + 2] = "", "", "" end
    end
    if tokens[last + 1] ~= "=" then tokens[last] = tokens[last] .. " = nil;" end
  end
  tokens[first] = ";"
end

---@param line string It must compile.
---@return string
return function(line)
  if not find(line, "local", 1, true) then return line end
  local tokens, gaps = split(line)
  local depth, parts = 0, {}
  for i = 1, #tokens do
    depth = depth + (NESTING[tokens[i]] or 0)
    local declares = tokens[i] == "local" and tokens[i + 1] ~= "_ENV"
    if declares and depth == 0 then drop_local(tokens, i) end
    parts[i] = gaps[i] .. tokens[i]
  end
  return concat(parts) .. gaps[#gaps]
end
