-- Serves `add` to the user `bench`, whose password is the argument.

box.cfg({ listen = "127.0.0.1:0", wal_mode = "none", log_level = 2, readahead = 1024 * 1024 })
rawset(_G, "add", function(a, b) return a + b end)
box.schema.func.create("add")
box.schema.user.create("bench", { password = arg[1] })
box.schema.user.grant("bench", "execute", "function", "add")
print("listening on " .. box.info.listen)
io.flush()
