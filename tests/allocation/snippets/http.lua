local check = require "check"

-- The test's own server answers /echo with the body, and /compressed with 1,000 "x" compressed.
local url = script.secret("url")

return {
  ["http.get"] = function()
    local response = http.get(url .. "/echo", {headers = {["X-Number"] = 5}})
    check.equal(response, {status = 200, body = "", headers = {["content-length"] = "0"}})
  end,
  ["http.get, compressed"] = function()
    check.equal(http.get(url .. "/compressed").body, ("x"):rep(1000))
  end,
  ["http.get, with a timeout"] = function()
    check.equal({http.get(url .. "/hang", {timeout = 0.001})}, {nil, "timeout"})
  end,
  ["http.post"] = function()
    check.equal(http.post(url .. "/echo", ("y"):rep(5000)).body, ("y"):rep(5000))
  end,
  ["http.request"] = function()
    check.equal(http.request{url = url .. "/echo", method = "put", body = "z"}.body, "z")
  end,
  ["http.request, with an error"] = function()
    check.raises("Host", http.request, {url = url, headers = {Host = "a"}})
    local response, reason = http.request{url = url .. "/close"}
    check.equal({response, type(reason)}, {nil, "string"})
  end,
}
