-- The session that the commands are for, and the order in which they reach it.

local Session = require("cxagent.session")
local daemon = require("cxagent.daemon")
local review = require("cxagent.review")
local rpc = require("cxagent.rpc")

local api = vim.api

local M = {}

local current

--- Wakes each command that waits for its turn. It is nil while none runs.
local waiting

--- The session in which a slash command is running.
local commanded

--- Whether the person has cancelled since the running work began.
local is_cancelled = false

--- Makes `work` wait for earlier work, or a prompt right after `:CxagentNew` would miss that session.
function M.in_order(work)
  return function(...)
    if waiting then
      rpc.await(function(wake)
        table.insert(waiting, wake)
      end)
    else
      waiting = {}
    end
    is_cancelled = false
    local ok, result = pcall(work, ...)
    commanded = nil
    if #waiting > 0 then
      table.remove(waiting, 1)()
    else
      waiting = nil
    end
    if not ok then
      error(result, 0)
    end
    return result
  end
end

--- The session in use, if there is one.
function M.peek()
  return current and not current.has_left and current or nil
end

--- The new transcript takes the windows of the old one.
function M.go_to(described)
  local old = current and current.transcript.page.buffer
  if M.peek() and current.id == described.id then
    current.transcript.page:show()
    return current
  elseif old and api.nvim_buf_is_valid(old) then
    current:leave()
    if current.id == described.id then
      api.nvim_buf_delete(old, { force = true })
    end
  end
  current = Session.follow(described, review.refresh)
  if old and api.nvim_buf_is_valid(old) then
    for _, window in ipairs(vim.fn.win_findbuf(old)) do
      api.nvim_win_set_buf(window, current.transcript.page.buffer)
    end
    api.nvim_buf_delete(old, { force = true })
  end
  current.transcript.page:show()
  return current
end

function M.create(name, has_worktree)
  local params = { cwd = vim.fn.getcwd(), name = name, worktree = has_worktree or nil, env = daemon.environment() }
  return daemon.call("session/create", params)
end

--- This folder's newest open session that is no script's. One with a prompt goes before an empty one.
local function last_worked_in()
  local empty, cursor
  repeat
    local page = daemon.call("session/list", { cwd = vim.fn.getcwd(), cursor = cursor })
    for _, listed in ipairs(page.sessions) do
      if listed.status ~= "closed" and not listed.kind then
        if listed.title ~= "" then
          return listed
        end
        empty = empty or listed
      end
    end
    cursor = page.nextCursor
  until not cursor
  return empty
end

--- The session in use, else the one that was last worked in here, else a new one.
function M.session()
  return M.peek() or M.go_to(last_worked_in() or M.create())
end

--- Runs a slash command, and gives its data. `/fork` and `/sessions resume` name a session to go to.
function M.run_command(line)
  local target = M.session()
  commanded = target
  local output = target:start("session/command", { line = line }, function()
    return is_cancelled
  end) or { text = "Cancelled." }
  local data = type(output.data) == "table" and output.data or {}
  if data.sessionId then
    target = M.go_to(daemon.call("session/get", { sessionId = data.sessionId }))
  end
  if not target.has_left then
    target.transcript:verbatim(line .. "\n" .. output.text)
  end
  return data
end

--- The daemon cancels only the commands that it has. This keeps back one that still waits for it.
function M.withdraw_command()
  is_cancelled = true
end

--- A slash command holds up later work until it is answered or cancelled, so those two don't wait.
function M.urgently(work)
  local later = M.in_order(function()
    work(M.session())
  end)
  return function()
    if commanded then
      work(commanded)
    else
      later()
    end
  end
end

return M
