---@meta store

---Durable values, shared by the scripts of a namespace. Keys are any bytes, and times are in
---seconds. A write that has returned is on the disk. One that cannot be made raises.
---@class storelib
store = {}

---@param key string
---@return any value A copy, or nil if the key has none.
function store.get(key) end

---@param key string
---@param value any Anything but nil, functions, coroutines, tasks and channels.
---@param ttl? number The key expires after this long. By default it never does.
---@return true
function store.set(key, value, ttl) end

---@param key string
---@return true
function store.delete(key) end

---Iterates over the keys that start with `prefix`, in the order of their bytes, with their values.
---@param prefix? string
---@return fun(): string?, any
function store.scan(prefix) end

---Replaces the key's value with what `f` makes of it, with no other write to the key in between.
---@generic T
---@param key string
---@param f fun(old: any): T Runs once, and cannot wait or use the store. Nil deletes the key.
---@param ttl? number By default the key expires when it would have. `math.huge` means never.
---@return T value What `f` returned.
function store.update(key, f, ttl) end

---Gives the key's value as soon as it has one.
---@param key string
---@param timeout? number
---@return any value
---@return "timeout"? reason
function store.wait(key, timeout) end

return store
