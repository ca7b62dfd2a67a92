-- Waits on this many channels at once, until 5,000,000 have been offered in all.

local count = ...

local channels, rounds, received = {}, 5000000 // count, 0
for i = 1, count do channels[i] = channel.new() end
task.spawn(function()
  for round = 1, rounds do
    channels[round * 7919 % count + 1]:send(count)
    task.yield()
  end
end)
for _ = 1, rounds do received = received + select(2, channel.select(channels)) end
return received
