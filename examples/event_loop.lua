-- Why thread.fork keeps the calling OS thread for its second function.
--
--   LUA_CPATH='build/lib/?.so' lua5.4 examples/event_loop.lua
--
-- Window systems want their event loop on the process's main thread. Here the loop takes that
-- thread, and the program goes on in its original VM, with all its state, on another. So the loop
-- stays responsive even while the program is blocked in a C function.

local luad = require("luad")

local main_thread = luad.thread.id()
local requests, replies = luad.channel.new(), luad.channel.new()

-- It runs in a VM of its own, so all that it needs comes as arguments.
local function event_loop(from_program, to_program)
  local thread = require("luad").thread
  local frames = 0
  while true do
    local request, reason = from_program:recv(1 / 60)
    if reason == "closed" then return end
    frames = frames + 1 -- A real loop would handle input and draw here.
    if request then to_program:send({ frames = frames, thread = thread.id() }) end
  end
end

local function program()
  local _ <close> = requests -- Ends the loop, however the program ends.
  os.execute("sleep 0.5") -- Blocks in C, where no scheduler can help.
  requests:send("status")
  return replies:recv(), luad.thread.id()
end

local loop, program_thread = luad.thread.fork(program, event_loop, requests, replies)

print("frames drawn while the program was blocked:", loop.frames)
print("the loop ran on the main thread:", loop.thread == main_thread)
print("the program ran on another:", program_thread ~= main_thread)
print("and is back on the main thread:", luad.thread.id() == main_thread)
