-- What the commands do. Each takes the table that Neovim gives a user command.

local Composer = require("cxagent.composer")
local attachments = require("cxagent.attachments")
local buffers = require("cxagent.buffers")
local choices = require("cxagent.choices")
local current = require("cxagent.current")
local daemon = require("cxagent.daemon")
local diagnostics = require("cxagent.diagnostics")
local review = require("cxagent.review")
local rpc = require("cxagent.rpc")
local status = require("cxagent.status")
local ui = require("cxagent.ui")

local api = vim.api
local in_order = current.in_order

local actions = {}

local composer

local function shown_session()
  local session = current.session()
  session.transcript.page:show()
  return session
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

--- Nobody has asked for an unsaved buffer to be sent, so a secret or denied one stays here.
local function is_withheld(session, attachment)
  local file = attachment.path and session:call("file/check", { paths = { attachment.path } }).withheld[1]
  if file then
    session.transcript:note(("Not sent along, since %s: %s"):format(file.reason, file.path))
  end
  return file ~= nil
end

--- `options` may have `steers`, `is_quoted`, the `lines` that were chosen, and the current buffer as `unsaved`.
local send = in_order(function(text, options)
  local session = shown_session()
  if is_command(session, text) then
    if options.lines then
      error({ message = "a slash command takes no lines; leave out the range" })
    end
    local data = current.run_command(text)
    if type(data.prompt) == "string" then
      composer:give_back(data.prompt)
    end
    return data
  elseif text ~= "" then
    local attached = options.is_quoted and {} or attachments.of_mentions(text, session.described.cwd)
    attached[#attached + 1] = options.lines
    if options.unsaved and not is_withheld(session, options.unsaved) then
      table.insert(attached, options.unsaved)
    end
    -- An empty table would not be sent as a list.
    attached = #attached > 0 and attached or nil
    local delivery = options.steers and "steer" or "queue"
    session:start("session/prompt", { text = text, attachments = attached, delivery = delivery })
  end
end)

composer = Composer.new({
  session = current.session,
  send = function(text, steers)
    send(text, { steers = steers })
  end,
})

function actions.prompt(given)
  -- The buffer is read first, since the person may move on while the daemon starts.
  local options, text = { steers = given.bang }, given.args
  if given.range > 0 then
    options.lines = attachments.of_lines(0, given.line1, given.line2)
    text = text ~= "" and text or ui.input("Prompt:") or ""
  elseif vim.bo.buftype == "" and vim.bo.modified then
    options.unsaved = attachments.of_lines(0)
  end
  send(text, options)
end

local compose = in_order(function(lines)
  local session = shown_session()
  if lines and lines.path then
    local folder = session.described.cwd .. "/"
    local name = vim.startswith(lines.path, folder) and lines.path:sub(#folder + 1) or lines.path
    composer:add(attachments.mention(name, lines.startLine, lines.endLine) .. " ")
  elseif lines then
    composer:add(lines.text .. "\n")
  end
  composer:focus(session.transcript.page.buffer)
end)

function actions.compose(given)
  compose(given.range > 0 and attachments.of_lines(0, given.line1, given.line2) or nil)
end

function actions.fix(given)
  local path = buffers.path(0) or error({ message = "this buffer has no file" })
  local text = { "Fix these problems:" }
  for _, found in ipairs(vim.diagnostic.get(0)) do
    if found.lnum < given.line2 and (found.end_lnum or found.lnum) + 1 >= given.line1 then
      table.insert(text, diagnostics.format(path, found))
    end
  end
  if #text == 1 then
    error({ message = "these lines have no diagnostics" })
  elseif vim.bo.modified then
    error({ message = "save the file first, or the agent can't edit it" })
  end
  -- A message may quote an `@` and a file's name, which must not attach that file.
  send(table.concat(text, "\n"), { lines = attachments.of_lines(0, given.line1, given.line2), is_quoted = true })
end

actions.new = in_order(function(given)
  current.go_to(current.create(given.args ~= "" and given.args or nil, given.bang))
end)

local attach = in_order(function(id)
  current.go_to(daemon.call("session/get", { sessionId = id }))
end)

function actions.attach(given)
  local id = given.args ~= "" and given.args or choices.session()
  return id and attach(id)
end

-- A picker stays outside the order, since one that never answers would hold up every command.
for _, setting in ipairs({ "model", "effort", "mode" }) do
  actions[setting] = function(given)
    local session = in_order(current.session)()
    local settings = choices[setting](session, given.args ~= "" and given.args or nil)
    if settings then
      in_order(session.call)(session, "session/configure", settings)
    end
  end
end

actions.answer = current.urgently(function(session)
  session.asks:show()
  api.nvim_set_current_win(session.asks:window() or error({ message = "nothing waits for an answer" }))
end)

actions.accept = current.urgently(function(session)
  session.asks:accept()
end)

local cancel = current.urgently(function(session)
  session:call("command/cancel")
  for _, text in ipairs(session:call("session/cancel").unsent) do
    session.transcript:note("Not sent: " .. text)
  end
end)

function actions.cancel()
  current.withdraw_command()
  cancel()
end

actions.changes = in_order(function(given)
  review.list(current.session(), given.args)
end)

local review_at = in_order(function(work, place)
  work(current.session(), place)
end)

function actions.diff(given)
  review_at(review.compare, review.place(given))
end

function actions.revert(given)
  if given.args ~= "" and not given.bang then
    error({ message = "a file is taken back whole with :CxagentRevert! FILE" })
  end
  review_at(given.bang and review.take_back_file or review.take_back_hunk, review.place(given))
end

function actions.undo(given)
  send(vim.trim("/undo " .. given.args), {})
end

function actions.redo()
  send("/redo", {})
end

function actions.merge(given)
  local line = vim.trim("/merge " .. given.args)
  local outcome = send(line, {}).outcome
  if (outcome == "conflict" or outcome == "check-failed") and not line:find("--resolve", 1, true) then
    local _, index = ui.select("The work was not merged", { "Let the agent resolve it", "Leave it" })
    return index == 1 and send(line .. " --resolve", {})
  end
end

function actions.trust(given)
  local folder = daemon.call("folder/trust", { path = vim.fn.getcwd(), trusted = not given.bang })
  vim.notify(("cxagent: %s is %s"):format(folder.path, folder.trusted and "trusted" or "not trusted"))
end

local M = {}
for name, action in pairs(actions) do
  M[name] = function(given)
    rpc.async(action, given)
  end
end

--- A line for the status line. It is empty while no session is in use.
function M.status()
  local session = current.peek()
  if not session then
    return ""
  end
  local is_served = session.connection or session.is_restarting
  return is_served and status.line(session.described) or "cxagent: no daemon"
end

return M
