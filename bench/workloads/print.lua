local lines = ...

for number = 1, lines do print(number, "a line of ordinary length") end
return lines
