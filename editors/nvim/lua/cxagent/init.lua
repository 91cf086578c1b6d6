-- What the commands do. Each takes the table that Neovim gives a user command.

local Session = require("cxagent.session")
local daemon = require("cxagent.daemon")
local rpc = require("cxagent.rpc")

local api = vim.api

local actions = {}

--- The session that the commands are for.
local current

--- Wakes each command that waits for its turn. It is nil while none runs.
local waiting

--- The session in which a slash command is running.
local commanded

--- Makes `work` wait for earlier work, or a prompt right after `:CxagentNew` would miss that session.
local function in_order(work)
  return function(...)
    if waiting then
      rpc.await(function(wake)
        table.insert(waiting, wake)
      end)
    else
      waiting = {}
    end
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
  end
end

--- Makes a call that is about no session.
local function call(method, params)
  local connection = daemon.connect()
  local result, failure = connection:try(method, params)
  connection:close()
  return result or error(failure)
end

--- For the agent's commands, so that they find what `:!` finds.
local function environment()
  local variables = vim.fn.environ()
  for name, value in pairs(variables) do
    variables[name] = rpc.is_utf8(name .. value) and value or nil
  end
  return variables
end

local function go_to(described)
  if current and api.nvim_buf_is_valid(current.transcript.buffer) then
    api.nvim_buf_delete(current.transcript.buffer, { force = true })
  end
  current = Session.follow(described)
  current.transcript:show()
  return current
end

local function create(name)
  return call("session/create", { cwd = vim.fn.getcwd(), name = name, env = environment() })
end

local function sessions_here()
  return call("session/list", { cwd = vim.fn.getcwd() }).sessions
end

--- This folder's newest open session that is no script's. One with a prompt goes before an empty one.
local function last_worked_in()
  local empty, cursor
  repeat
    local page = call("session/list", { cwd = vim.fn.getcwd(), cursor = cursor })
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
local function session()
  if current and not current.has_left then
    current.transcript:show()
    return current
  end
  return go_to(last_worked_in() or create())
end

--- The lines of the range. Without one, the whole buffer if the file on disk doesn't have its text.
local function text_to_attach(given)
  local is_file = vim.bo.buftype == "" and api.nvim_buf_get_name(0) ~= ""
  local is_unsaved = vim.bo.buftype == "" and vim.bo.modified
  if given.range == 0 and not is_unsaved then
    return nil
  end
  local first, last = given.line1, given.line2
  if given.range == 0 then
    first, last = 1, api.nvim_buf_line_count(0)
  end
  local text = table.concat(api.nvim_buf_get_lines(0, first - 1, last, true), "\n")
  local path = is_file and api.nvim_buf_get_name(0) or nil
  return { type = "text", text = text, path = path, startLine = first, endLine = last, unsaved = is_unsaved }
end

--- Names every file that has unsaved changes, so that the agent doesn't edit it on disk.
local function unsaved_files()
  local paths = {}
  for _, buffer in ipairs(api.nvim_list_bufs()) do
    local path = api.nvim_buf_get_name(buffer)
    if vim.bo[buffer].modified and path:sub(1, 1) == "/" and rpc.is_utf8(path) then
      table.insert(paths, path)
    end
  end
  return #paths > 0 and { type = "unsaved", paths = paths } or nil
end

--- An empty table would not be sent as a list.
local function attachments(text)
  local attached = {}
  attached[#attached + 1] = text
  attached[#attached + 1] = unsaved_files()
  return #attached > 0 and attached or nil
end

local function is_command(target, text)
  local name = text:match("^/(%S+)")
  for _, command in ipairs(name and target:call("command/list").commands or {}) do
    if command.name == name then
      return true
    end
  end
  return false
end

--- `/fork` and `/sessions resume` name a session to go to.
local function run_command(target, line)
  commanded = target
  local output = target:call("session/command", { line = line, attachments = attachments(), env = environment() })
  if type(output.data) == "table" and output.data.sessionId then
    target = go_to(call("session/get", { sessionId = output.data.sessionId }))
  end
  target.transcript:verbatim(line .. "\n" .. output.text)
end

local send = in_order(function(given, text, attached)
  local target = session()
  if is_command(target, text) then
    if given.range > 0 then
      error({ message = "a slash command takes no lines; leave out the range" })
    end
    run_command(target, text)
  elseif text ~= "" then
    local delivery = given.bang and "steer" or "queue"
    local params = { text = text, attachments = attachments(attached), delivery = delivery, env = environment() }
    target:call("session/prompt", params)
  end
end)

function actions.prompt(given)
  -- The buffer is read first, since the person may move on while the daemon starts.
  local attached, text = text_to_attach(given), given.args
  if text == "" and given.range > 0 then
    text = rpc.await(function(done)
      vim.ui.input({ prompt = "Prompt: " }, done)
    end) or ""
  end
  send(given, text, attached)
end

actions.new = in_order(function(given)
  go_to(create(given.args ~= "" and given.args or nil))
end)

local attach = in_order(function(id)
  go_to(call("session/get", { sessionId = id }))
end)

function actions.attach(given)
  if given.args ~= "" then
    return attach(given.args)
  end
  local sessions = sessions_here()
  if #sessions == 0 then
    error({ message = "this folder has no sessions; :CxagentNew starts one" })
  end
  local chosen = rpc.await(function(done)
    vim.ui.select(sessions, {
      prompt = "Session",
      format_item = function(listed)
        local status = listed.status
        if listed.lastOutcome and not listed.turnId then
          status = status .. ", " .. listed.lastOutcome
        end
        return ("%s  %s  %s"):format(listed.name or listed.id:sub(1, 8), status, listed.title)
      end,
    }, done)
  end)
  return chosen and attach(chosen.id)
end

--- A plugin's command holds up later work until it is answered or cancelled, so those two don't wait.
local function urgently(work)
  local later = in_order(function()
    work(session())
  end)
  return function()
    if commanded then
      work(commanded)
    else
      later()
    end
  end
end

actions.answer = urgently(function(target)
  local asks = target.asks
  asks:show()
  api.nvim_set_current_win(asks:window() or error({ message = "nothing waits for an answer" }))
end)

actions.cancel = urgently(function(target)
  target:call("command/cancel")
  for _, text in ipairs(target:call("session/cancel").unsent) do
    target.transcript:note("Not sent: " .. text)
  end
end)

function actions.trust(given)
  local folder = call("folder/trust", { path = vim.fn.getcwd(), trusted = not given.bang })
  vim.notify(("cxagent: %s is %s"):format(folder.path, folder.trusted and "trusted" or "not trusted"))
end

local M = {}
for name, action in pairs(actions) do
  M[name] = function(given)
    rpc.async(action, given)
  end
end
return M
