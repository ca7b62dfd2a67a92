-- Waits for a build to pass, and then for a person to approve its release. That may take days, and
-- the daemon may restart meanwhile.
--
--   luad --allow-http localhost:8000 &
--   luactl submit --restart examples/release.lua v1.2 http://localhost:8000/build.json
--
--   grpcurl -plaintext -H "authorization: Bearer $(luactl token)" \
--     -d '{"source": "store.set(...)", "args": ["approval/v1.2", {"by": "operations"}]}' \
--     127.0.0.1:7070 luad.v1.Luad/Eval

local version, url, interval = arg[1], arg[2], tonumber(arg[3]) or 5
assert(version and url, "usage: release.lua VERSION URL [SECONDS BETWEEN POLLS]")

---A restarted job runs again from the top. A step that has finished then only gives its result.
---@generic T
---@param name string
---@param work fun(): T
---@return T
local function step(name, work)
  local key = ("steps/%s/%s"):format(script.id, name)
  local result = store.get(key)
  if result == nil then
    result = work()
    store.set(key, result, 30 * 24 * 3600)
  end
  return result
end

local build = step("build", function()
  while true do
    local response, reason = http.get(url)
    if response and response.status == 200 then
      local status = json.decode(response.body)
      if status.state == "passed" then return status end
      if status.state == "failed" then error("the build failed", 0) end
    else
      log.warn("no answer about the build:", response and response.status or reason)
    end
    task.sleep(interval)
  end
end)

print("waiting for the approval of " .. version)
local approval = store.wait("approval/" .. version)
return { version = version, artifact = build.artifact, approved_by = approval.by }
