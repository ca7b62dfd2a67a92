-- Assertions for the Lua tests. A file is a list of `check.test` calls; the first failure ends it.

local check = {}

local function show(value, depth)
  if type(value) == "string" then return ("%q"):format(value) end
  if type(value) ~= "table" or depth == 0 then return tostring(value) end
  local fields = {}
  for key, item in pairs(value) do
    fields[#fields + 1] = ("[%s]=%s"):format(show(key, 0), show(item, (depth or 4) - 1))
  end
  table.sort(fields)
  return "{" .. table.concat(fields, ", ") .. "}"
end

local function same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then
    return a == b and (type(a) ~= "number" or math.type(a) == math.type(b))
  end
  for key, item in pairs(a) do
    if not same(item, b[key]) then return false end
  end
  for key in pairs(b) do
    if a[key] == nil then return false end
  end
  return true
end

-- Compares tables by content, and tells 1 from 1.0.
function check.equal(actual, expected)
  if not same(actual, expected) then
    error(("expected %s, got %s"):format(show(expected), show(actual)), 2)
  end
end

function check.contains(text, part)
  if not tostring(text):find(part, 1, true) then
    error(("expected %s in %s"):format(show(part), show(text)), 2)
  end
end

-- Expects f(...) to raise an error that has `part` in its text.
function check.raises(part, f, ...)
  local ok, problem = pcall(f, ...)
  if ok then error(("expected an error with %s, got %s"):format(show(part), show(problem)), 2) end
  if not tostring(problem):find(part, 1, true) then
    error(("expected an error with %s, got %s"):format(show(part), show(problem)), 2)
  end
end

-- The name is printed first, so that the last line of output names a test that fails or hangs.
function check.test(name, body)
  print(name)
  body()
end

return check
