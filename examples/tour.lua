-- A short tour of luad. Run it with `./dev run`, or with `luactl run examples/tour.lua`.

print("Hello from " .. _VERSION .. ", running on luad.")

print("\n1. Tasks wait side by side")
local function brew(drink, seconds)
  return function()
    task.sleep(seconds)
    print(("   %s is ready after %.0f ms"):format(drink, seconds * 1000))
    return drink
  end
end
local started = task.now()
local drinks = task.all { brew("tea", 0.15), brew("coffee", 0.1), brew("espresso", 0.05) }
print(("   all three took %.0f ms"):format((task.now() - started) * 1000))

print("\n2. Channels carry values between tasks")
local squares = channel.new()
task.spawn(function()
  for n = 1, 5 do squares:send(n * n) end
  squares:close()
end)
local sum = 0
for square in squares:each() do sum = sum + square end
print("   the first five squares add up to " .. sum)

print("\n3. A task can wait anywhere, even inside gsub")
local function look_up(word)
  task.sleep(0.01) -- A slow dictionary.
  return ({ hello = "olá", moon = "lua" })[word]
end
print("   hello, moon -> " .. ("hello, moon"):gsub("%a+", look_up))

print("\n4. A timeout stops even a loop that never waits")
local laps = 0
local _, reason = task.timeout(0.05, function()
  while true do laps = laps + 1 end
end)
print(("   %s after %d laps"):format(reason, laps))

print("\n5. JSON is built in")
local order = json.decode('{"item": "tea", "cups": 2, "extras": []}')
order.cups = order.cups + 1
print("   " .. json.encode(order))

print("\n6. What a script returns goes back to its client")
return { drinks = drinks, sum = sum }
