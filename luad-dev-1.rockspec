-- For `luarocks make` in a checkout. docs/embedding.md lists what the build needs.

rockspec_format = "3.0"
package = "luad"
version = "dev-1"
source = { url = "." }
description = {
  summary = "Tasks, channels and parallel workers for plain blocking Lua",
  license = "MIT",
}
supported_platforms = { "linux" }
dependencies = { "lua >= 5.4, < 5.5" }
build = {
  type = "command",
  build_command = "cmake -B build-rock -DLUAD_DAEMON=OFF"
    .. " && cmake --build build-rock --parallel `nproc` --target luad_module",
  install = { lib = { luad = "build-rock/lib/luad.so" } },
  copy_directories = {},
}
