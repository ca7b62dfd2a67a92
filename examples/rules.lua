-- Discount rules that customers write themselves. A rule gets an order and returns a percentage.
--
--   luactl deploy --workers 2 rules examples/rules.lua
--   luactl call rules set acme 'local order = ... return order.total > 100 and 10 or 0'
--   luactl call rules price acme '{"total": 250}'
--
-- The rules are in the store, so every copy sees them and they outlast a restart.

local LIMITS = { name = "rule", cpu = 0.02, memory = 1024 * 1024 }

local rules = {}

---@param customer string
---@param source string
function rules.set(customer, source)
  -- Compiling takes time and memory too, so that is also a child's work.
  local _, problem = script.eval("return select(2, load(..., '=rule'))", LIMITS, source)
  if problem then error(tostring(problem), 0) end
  store.set("rules/" .. customer, source)
end

---A rule that is broken, slow or greedy costs its customer the discount, and nobody else anything.
---@param customer string
---@param order { total: number }
---@return { total: number, problem: string? }
function rules.price(customer, order)
  local ok, percent = script.eval(store.get("rules/" .. customer) or "return 0", LIMITS, order)
  if not ok then return { total = order.total, problem = percent.kind .. ": " .. percent } end
  if type(percent) == "number" and percent >= 0 and percent <= 100 then
    return { total = order.total * (100 - percent) / 100 }
  end
  return { total = order.total, problem = "the rule must return a number from 0 to 100" }
end

return rules
