---@meta http

---HTTP and HTTPS requests to the hosts that the daemon's `--allow-http` names. Mistakes raise.
---What goes wrong on the network gives nil and a reason.
---@class httplib
http = {}

---@class luad.HttpOptions
---@field headers? table<string, string|number>
---@field timeout? number Seconds for the whole request with its redirects. The default is 30.
---@field follow_redirects? boolean The default is true.

---@class luad.HttpRequest: luad.HttpOptions
---@field url string
---@field method? string The default is "GET".
---@field body? string

---@class luad.HttpResponse
---@field status integer
---Names are in lower case. Repeated values are joined with ", ", or with "\n" for `set-cookie`.
---`location` and `content-length` have only their first.
---@field headers table<string, string>
---@field body string Decompressed.

---Sends a request and waits for the whole response, whatever its status.
---@param request luad.HttpRequest
---@return luad.HttpResponse? response
---@return string? reason "timeout", or a line for people that starts with the origin.
function http.request(request) end

---@param url string
---@param options? luad.HttpOptions
---@return luad.HttpResponse? response
---@return string? reason
function http.get(url, options) end

---@param url string
---@param body string
---@param options? luad.HttpOptions
---@return luad.HttpResponse? response
---@return string? reason
function http.post(url, body, options) end

return http
