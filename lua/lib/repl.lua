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

---The first token after the position `last`, with its own first and last. Nothing at the end.
---@param text string
---@param last integer
---@return string? token
---@return integer first
---@return integer last
local function next_token(text, last)
  while true do
    local first = find(text, "%S", last + 1)
    if not first then return nil, #text + 1, #text end
    if sub(text, first, first + 1) ~= "--" then
      last = end_of_token(text, first)
      return sub(text, first, last), first, last
    end
    last = end_of_long_string(text, first + 2) or find(text, "[\r\n]", first) or #text
  end
end

---What should stand for the `local` that ends at `taken` and its names, and where those end.
---Nothing if the declaration must stay.
---@param text string
---@param taken integer
---@return string?
---@return integer?
local function as_assignment(text, taken)
  local token, _, last = next_token(text, taken)
  if token == "function" then return ";", taken end
  local parts = { ";" }
  while token ~= "_ENV" do
    parts[#parts + 1], taken = sub(text, taken + 1, last), last
    token, _, last = next_token(text, last)
    if token == "<" then
      token, _, last = next_token(text, last)
      if token == "close" then return end
      _, _, taken = next_token(text, last)
      token, _, last = next_token(text, taken)
    end
    if token ~= "," then return concat(parts) .. (token == "=" and "" or " = nil;"), taken end
    token, _, last = next_token(text, last)
  end
end

---@param line string It must compile.
---@return string
return function(line)
  if not find(line, "local", 1, true) then return line end
  local parts, taken, depth = {}, 0, 0
  local token, first, last = next_token(line, 0)
  while token do
    depth = depth + (NESTING[token] or 0)
    if depth == 0 and token == "local" then
      local assignment, ends = as_assignment(line, last)
      if ends then
        parts[#parts + 1] = sub(line, taken + 1, first - 1) .. assignment
        taken, last = ends, ends
      end
    end
    token, first, last = next_token(line, last)
  end
  return concat(parts) .. sub(line, taken + 1)
end
