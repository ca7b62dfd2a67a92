std = "lua54"
max_line_length = 100

stds.luad = {
  read_globals = {
    "channel", "http", "json", "log", "script", "service", "store", "task", "thread",
  },
}

-- Scripts. The rest of lua/ gets what it needs through `...`.
files["examples"] = { std = "+luad" }
files["scripts/training"] = { std = "+luad" }
files["tests"] = { std = "+luad" }
files["bench/workloads/luad"] = { std = "+luad" }
files["bench/workloads/tarantool"] = { std = "luajit", read_globals = { "box" } }
files["bench/workloads/redis"] = { std = "lua51", read_globals = { "cjson", "redis" } }
-- The workloads that every peer runs keep to what all versions of Lua have.
files["bench/workloads/*.lua"] = { std = "min" }

-- Declarations for editors: they define the globals, and their functions have no bodies.
files["lua/meta"] = {
  globals = stds.luad.read_globals,
  unused_args = false,
  ignore = { "241" }, -- A class's table is filled and never read.
}
