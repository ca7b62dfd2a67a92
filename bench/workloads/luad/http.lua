-- Makes small GET requests from 50 tasks.

local requests, pause, url = ...

local left, answered, tasks = requests, 0, {}
for i = 1, 50 do
  tasks[i] = function()
    while left > 0 do
      left = left - 1
      if assert(http.get(url)).body == "hello" then answered = answered + 1 end
    end
  end
end
task.all(tasks)
pause()
return answered
