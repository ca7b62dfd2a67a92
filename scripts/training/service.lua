local function next_count(count) return (count or 0) + 1 end

return {
  scale = function(value, factor) return value * factor end,
  describe = function(person) return { name = person.user:upper(), roles = #person.roles } end,
  count = function(key) return store.update(key, next_count) end,
}
