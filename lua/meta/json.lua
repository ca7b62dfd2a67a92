---@meta json

---Turns values into JSON text and back. What would change on the way raises an error.
---@class jsonlib
---@field null lightuserdata JSON's null. Unlike nil, it is truthy and a table can hold it.
json = {}

---Gives compact JSON with sorted keys. Metamethods are ignored.
---
---Raises an error that names the path of what JSON cannot hold, such as a function, a cycle, NaN or
---a string that is not UTF-8.
---@param value any
---@return string text
---@nodiscard
function json.encode(value) end

---Gives the value that `text` holds, with `json.null` for null. A number without a fraction or an
---exponent becomes an integer.
---
---Raises an error that names the cause, line and column if the text is not JSON, repeats a key or
---has a number out of range.
---@param text string
---@return any value
function json.decode(text) end

---Makes `t` an array wherever it is encoded or sent, even if it is empty or sparse. Its keys must
---then be positive integers.
---@generic T: table
---@param t T
---@return T t
---@overload fun(): table
function json.array(t) end

---Makes `t` an object wherever it is encoded or sent, even if its keys are 1, 2, 3.
---@generic T: table
---@param t T
---@return T t
---@overload fun(): table
function json.object(t) end

return json
