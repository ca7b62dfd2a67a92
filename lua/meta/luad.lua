---@meta luad

---What `require "luad"` gives outside the daemon.
return {
  task = require("task"),
  channel = require("channel"),
  thread = require("thread"),
  json = require("json"),
}
