-- Finds the daemon, and starts it. The program `cxagent` knows how to do both.

local rpc = require("cxagent.rpc")

local M = {}

--- The program, with any flags that choose a daemon.
function M.command(...)
  return vim.list_extend(vim.g.cxagent_command or { "cxagent" }, { ... })
end

--- Runs `cxagent` with these arguments, and gives its stdout.
local function run(...)
  local command = M.command(...)
  if vim.fn.executable(command[1]) ~= 1 then
    error({ message = command[1] .. " is not on PATH; install it, or set g:cxagent_command" })
  end
  local job = { stdin = "null", stdout_buffered = true, stderr_buffered = true }
  local output = {}
  local function keep(_, lines, stream)
    output[stream] = vim.trim(table.concat(lines, "\n"))
  end
  local _, status = rpc.await(function(done)
    vim.fn.jobstart(command, vim.tbl_extend("error", job, { on_stdout = keep, on_stderr = keep, on_exit = done }))
  end)
  if status ~= 0 then
    error({ message = output.stderr })
  end
  return output.stdout
end

local socket

--- Gives a connection if the daemon answers where it last did, and otherwise nil and the cause.
function M.reconnect(on_close)
  socket = socket or run("daemon", "socket")
  local connection, failure = rpc.connect(socket, on_close)
  if connection then
    local welcome = connection:call("initialize", { protocolVersion = 1, client = { name = "nvim" } })
    connection.client_id = welcome.clientId
  end
  return connection, failure
end

--- Gives a connection, and starts the daemon if need be.
function M.connect(on_close)
  local connection = M.reconnect(on_close)
  if connection then
    return connection
  end
  -- Unlike `daemon start`, this leaves none of the editor's variables in the daemon.
  run("proxy")
  socket = nil
  local started, failure = M.reconnect(on_close)
  return started or error({ message = "can't connect to the daemon: " .. failure })
end

--- Makes a call that is about no session.
function M.call(method, params)
  return rpc.across_restarts(function()
    local connection = M.connect()
    local result, failure = connection:try(method, params)
    connection:close()
    return result or error(failure)
  end)
end

--- For the agent's commands, so that they find what `:!` finds.
function M.environment()
  local variables = vim.fn.environ()
  for name, value in pairs(variables) do
    variables[name] = rpc.is_utf8(name .. value) and value or nil
  end
  return variables
end

return M
