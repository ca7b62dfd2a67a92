for number = 1, tonumber((...)) do print(number, "a line of ordinary length") end
