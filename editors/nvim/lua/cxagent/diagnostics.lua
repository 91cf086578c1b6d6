-- The tool `diagnostics`, which gives the agent what Neovim's language servers and linters have found.

local buffers = require("cxagent.buffers")
local rpc = require("cxagent.rpc")

local uv = vim.uv or vim.loop

local M = {}

local MAX_LINES = 200

--- No signal says that a language server has caught up with a reloaded file, so it gets this long.
local SETTLE_MS = 1500

local SEVERITIES = { "error", "warning", "info", "hint" }

M.TOOL = {
  name = "diagnostics",
  description = "Lists the errors and warnings that the user's editor shows now. It may know only the open files.",
  inputSchema = {
    type = "object",
    properties = { path = { type = "string", description = "Only this file or folder" } },
  },
}

function M.is_enabled()
  return vim.g.cxagent_diagnostics ~= false and vim.g.cxagent_diagnostics ~= 0
end

function M.format(name, found)
  local message = found.message:gsub("%s*\n%s*", " ")
  local source = found.source and (" [%s]"):format(found.source) or ""
  return ("%s:%d:%d: %s: %s%s"):format(name, found.lnum + 1, found.col + 1, SEVERITIES[found.severity], message, source)
end

local function is_under(path, folder)
  return path == folder or vim.startswith(path, folder:gsub("/$", "") .. "/")
end

--- Gives the errors and warnings under a real path, for each file by the name that its buffer has.
local function gather(scope)
  local by_buffer, by_name = {}, {}
  for _, found in ipairs(vim.diagnostic.get(nil, { severity = { min = vim.diagnostic.severity.WARN } })) do
    by_buffer[found.bufnr] = by_buffer[found.bufnr] or {}
    table.insert(by_buffer[found.bufnr], found)
  end
  for buffer, list in pairs(by_buffer) do
    local name = vim.api.nvim_buf_is_valid(buffer) and buffers.path(buffer)
    if name and is_under(buffers.real(name), scope) then
      by_name[name] = list
    end
  end
  return by_name
end

--- Errors come first, so that a cut list keeps them.
local function listing(by_name, cwd)
  local rows = {}
  for name, list in pairs(by_name) do
    local shown = buffers.real(name):sub(#cwd:gsub("/$", "") + 2)
    for _, found in ipairs(list) do
      local order = ("%d %s %9d %9d"):format(found.severity, shown, found.lnum, found.col)
      table.insert(rows, { order = order, text = M.format(shown, found) })
    end
  end
  table.sort(rows, function(one, other)
    return one.order < other.order
  end)
  local lines = {}
  for index = 1, math.min(#rows, MAX_LINES) do
    lines[index] = rpc.is_utf8(rows[index].text) and rows[index].text or vim.fn.strtrans(rows[index].text)
  end
  if #rows > #lines then
    table.insert(lines, ("%d more; name a path to see them."):format(#rows - #lines))
  end
  return table.concat(lines, "\n")
end

--- It opens no file, since that could make a language server run the agent's code outside the sandbox.
function M.run(session, arguments)
  local cwd, given = session.described.cwd, arguments.path
  local scope = cwd
  if type(given) == "string" then
    scope = vim.fn.simplify(vim.fn.resolve(given:sub(1, 1) == "/" and given or cwd .. "/" .. given)):gsub("(.)/$", "%1")
  end
  if not is_under(scope, cwd) then
    error({ message = "the path is outside the working directory" })
  end
  rpc.await(function(done)
    vim.defer_fn(done, math.max(0, buffers.reloaded_at + SETTLE_MS - uv.now()))
  end)

  local by_name = gather(scope)
  local paths = vim.list_extend(vim.tbl_keys(by_name), { scope })
  for _, file in ipairs(session:call("file/check", { paths = paths }).withheld) do
    by_name[file.path] = nil
    if file.path == scope then
      error({ message = "the problems of this path are withheld, since " .. file.reason })
    end
  end
  if next(by_name) then
    return listing(by_name, cwd)
  elseif vim.fn.isdirectory(scope) == 0 and not buffers.find(scope) then
    return "The file is not open in the editor, so nothing is known of its problems."
  end
  return "The editor shows no errors or warnings."
end

return M
