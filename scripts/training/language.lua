-- The language and its standard library, as ordinary programs use them. What is missing here is
-- compiled for size in a release.

local Queue = {}
Queue.__index = Queue
function Queue.new() return setmetatable({ first = 1, last = 0 }, Queue) end
function Queue:push(item)
  self.last = self.last + 1
  self[self.last] = item
end
function Queue:pop()
  if self.first > self.last then return nil end
  local item = self[self.first]
  self[self.first], self.first = nil, self.first + 1
  return item
end

local Vector = {}
local function vector(x, y) return setmetatable({ x = x, y = y }, Vector) end
Vector.__add = function(a, b) return vector(a.x + b.x, a.y + b.y) end
Vector.__eq = function(a, b) return a.x == b.x and a.y == b.y end
Vector.__lt = function(a, b) return a.x < b.x end
Vector.__le = function(a, b) return a.x <= b.x end
Vector.__len = function(a) return math.sqrt(a.x ^ 2 + a.y ^ 2) end
Vector.__call = function(a, factor) return vector(a.x * factor, a.y * factor) end
Vector.__index = function(_, key) return key end
Vector.__tostring = function(a) return ("(%g, %.2f)"):format(a.x, a.y) end

local parts = {}

function parts.maze()
  local side, steps, queue = 40, { [0] = 0 }, Queue.new()
  queue:push(0)
  for cell in Queue.pop, queue do
    local row, column = cell // side, cell % side
    for _, next_cell in ipairs({ cell + 1, cell + side }) do
      if row < side - 1 and column ~= side - 1 and not steps[next_cell] then
        steps[next_cell] = steps[cell] + 1
        queue:push(next_cell)
      end
    end
  end
end

function parts.trees()
  local function grow(depth)
    if depth == 0 then return {} end
    return { left = grow(depth - 1), right = grow(depth - 1) }
  end
  local function size(node) return node and 1 + size(node.left) + size(node.right) or 0 end
  local function choose(n, k)
    if k <= 0 or k >= n then return 1 end
    return choose(n - 1, k - 1) + choose(n - 1, k)
  end
  local function gcd(a, b)
    if b == 0 then return a end
    return gcd(b, a % b)
  end
  return gcd(size(grow(10)), choose(16, 7))
end

function parts.numbers()
  local hash, area, speed, cells = 5381, 0.0, 1.0, {}
  for i = 1, 6000 do
    hash = ((hash << 5) + hash ~ i >> 2 | 1) & 0xffffffff
    hash = (hash & ~i | i << (i & 3)) ~ 0x55 ~ hash >> (i & 7) ~ 1 << (i & 7)
    speed = -speed * 0.5 + i / 3 - area // 7.0 % 5.5
    area = area + speed * speed / (i + 0.5) - 0.25
    cells[i] = hash % 3 == 0 and hash // i * i - i or hash % i
    if area > 1e6 or speed <= -area then area = speed ^ speed % 2 end
  end
  for step = 2, 30 do
    for i = #cells, 1, -step do cells[i] = cells[i] > step and cells[i] - step or cells[1] end
  end
  for x = 0.0, 300.0, 0.5 do
    area = math.max(math.floor(x), math.abs(math.sin(x)), math.min(x, math.random(9)), area)
    area = math.ceil(area) + math.log(x + 1) + math.fmod(x, 3) + (math.tointeger(x) or 0)
  end
end

function parts.text()
  local lines, counts = {}, {}
  for i = 1, 200 do
    local line = "GET /items/" .. i * 37 .. "?page=" .. i % 7 .. " " .. i / 8
    lines[#lines + 1] = string.format("%s %5d %q %x", line, i, "é", i)
  end
  local text = table.concat(lines, "\n")
  for word in text:gmatch("[%w/]+") do counts[word] = (counts[word] or 0) + 1 end
  for _, line in ipairs(lines) do
    local id, page = line:match("^%u+ /%a+/(%d+)%?page=(.-) ")
    counts[tonumber(id)] = page:rep(3, ","):upper():lower():reverse():sub(2, -2):byte(1)
    counts[line] = line:find("page", 1, true) + #line:gsub("%s+", "_") + utf8.len(line)
    counts[page] = string.unpack("<i4", string.pack("<i4z", #line, string.char(65, 66)))
  end
  text:gsub("%d+", tostring):gsub("%a+", counts)
  for _, code in utf8.codes(lines[1]) do utf8.char(code) end
  local words = {}
  for key in pairs(counts) do
    if type(key) == "string" then table.insert(words, key) end
  end
  table.sort(words)
  table.sort(words, function(a, b) return #a < #b end)
  while #words > 100 do table.remove(words, #words // 2) end
  table.move(words, 1, 50, 20)
end

function parts.objects()
  local sum, seen = vector(0, 0), setmetatable({}, { __mode = "k" })
  local guarded = setmetatable({}, { __newindex = rawset })
  for i = 1, 300 do
    local step = vector(i, 0.5)(2)
    sum = sum + step
    seen[step] = sum == step or sum < step or step <= sum and #sum
    guarded[i], guarded.name = tostring(step), step.missing
    guarded[1] = rawget(seen, step) and getmetatable(step) ~= nil
  end
end

function parts.control()
  local function count(...) return select("#", ...), table.pack(...), ... end
  local total, closer = 0, setmetatable({}, { __close = rawequal })
  local numbers = coroutine.wrap(function()
    for i = 1, math.huge do coroutine.yield(i) end
  end)
  for i = 1, 400 do
    local _ <close> = closer
    local function add(n) total = total + n end
    add(count(table.unpack({ i, true, false, "x" })) + numbers())
    assert(pcall(add, 1))
    if i % 20 == 0 then xpcall(error, tostring, { code = i }) end
    if i % 10 == 0 then coroutine.resume(coroutine.create(add), i) end
    repeat total = total // 2 until total < 1000
  end
end

function parts.compile()
  load(([[
    do
      local order, limit = { id = 1, "first", price = 2.5 }, 10 -- A comment.
      local function check(item, ...)
        if item.price > limit and not item.free then return false, "too dear: " .. item.id end
        for key, value in pairs(item) do item[key] = value or -1 end
        while limit >= 3 do limit = limit - #item * 2 break end
        for i = 1, 2 do order:insert(i, ...) end
      end
    end
  ]]):rep(10))()
end

function parts.json()
  local rows, text = {}, ("word "):rep(200) .. ('C:\\new\t"é"\n\1'):rep(300)
  for i = 1, 50 do
    rows[i] = { n = i * 999, ratio = i / 7, note = 'a "line"\né', path = { i, -i }, on = i > 9 }
  end
  json.decode(json.encode({ rows = rows, next = json.null, text = text }))
end

for _ = 1, 300 do
  for _, part in pairs(parts) do part() end
end
