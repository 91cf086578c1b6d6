-- `:checkhealth cxagent`. It starts no daemon.

local daemon = require("cxagent.daemon")
local rpc = require("cxagent.rpc")

local M = {}

local TIMEOUT_MS = 10000

--- The reporting functions moved in Neovim 0.8, and lost their prefix in 0.10.
local function report(kind, ...)
  local health = vim.health or require("health")
  return (health[kind] or health["report_" .. kind])(...)
end

--- Gives the arguments of each report. They are made afterwards, outside the coroutine.
local function examine()
  local connection, failure = daemon.reconnect()
  if not connection then
    return { { "warn", "no daemon answers (" .. failure .. ")", { ":Cxagent starts it" } } }
  end
  local status, config = connection:call("daemon/status"), connection:call("config/get")
  local folder = connection:call("folder/get", { path = vim.fn.getcwd() })
  connection:close()
  local findings = { { "ok", ("daemon %s answers on %s"):format(status.version, status.socket) } }
  for _, problem in ipairs(config.errors) do
    table.insert(findings, { "error", problem })
  end
  if config.defaultProvider then
    table.insert(findings, { "ok", "the default provider is " .. config.defaultProvider })
  else
    table.insert(findings, { "error", "no provider is set up", { "run `cxagent setup`" } })
  end
  table.insert(findings, { "info", folder.path .. (folder.trusted == true and " is trusted" or " is not trusted") })
  return findings
end

function M.check()
  report("start", "cxagent")
  local findings
  rpc.async(function()
    local ok, result = pcall(examine)
    findings = ok and result or { { "error", result.message or result } }
  end)
  vim.wait(TIMEOUT_MS, function()
    return findings ~= nil
  end)
  for _, finding in ipairs(findings or { { "error", "the daemon doesn't respond; see `cxagent daemon logs`" } }) do
    report(unpack(finding))
  end
  if not vim.o.autoread then
    report("warn", "'autoread' is off, so Neovim asks before it reloads a file that the agent changed")
  end
end

return M
