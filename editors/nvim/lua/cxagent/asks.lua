-- A session's open asks. The oldest is shown in a window, which closes when any client answers.

local Proposal = require("cxagent.proposal")
local rpc = require("cxagent.rpc")
local ui = require("cxagent.ui")

local api = vim.api

local ALREADY_ANSWERED = -32004

local HINTS = {
  permission = "After :CxagentAnswer: [y] allow  [a] always  [n] deny  [r] deny with a reason",
  plan = "After :CxagentAnswer: [y] approve  [m] approve in another edit mode  [r] send back  [n] keep planning",
  question = "After :CxagentAnswer: [Enter] answer  [n] skip",
}

local Asks = {}
Asks.__index = Asks

function Asks.new(session)
  return setmetatable({ session = session, open = {} }, Asks)
end

function Asks:observe(event)
  if event.type == "ask.opened" then
    table.insert(self.open, event)
  elseif event.type == "ask.closed" then
    self.open = vim.tbl_filter(function(ask)
      return ask.askId ~= event.askId
    end, self.open)
    if self.proposal and self.proposal.ask_id == event.askId and not event.amended then
      self.proposal:rescue()
    end
  end
end

--- Nothing is cut, since a person decides on what is shown.
local function describe(ask)
  local parts = { ask.summary }
  local function add(label, text)
    if type(text) == "string" then
      table.insert(parts, label .. text)
    end
  end
  local command = ask.arguments and ask.arguments.command
  add("$ ", type(command) == "string" and not ask.summary:find(command, 1, true) and command)
  for _, path in ipairs(ask.paths or {}) do
    add("Path: ", path)
  end
  for _, question in ipairs(ask.questions or {}) do
    add("? ", question.question)
  end
  add("Why: ", ask.reason)
  add("Always allows: ", ask.rule)
  add("", HINTS[ask.kind] and HINTS[ask.kind] .. (ask.diff and "  [e] compare and edit" or ""))
  add("\n", ask.diff)
  add("\n", ask.plan)
  return vim.split(table.concat(parts, "\n"), "\n", { plain = true })
end

--- Gives the list of answers to one question, or nil if the person backs out.
local function ask_question(question)
  local options = vim.deepcopy(question.options or {})
  local picked = {}
  while #options > 0 do
    local choices = vim.deepcopy(options)
    table.insert(choices, { label = #picked > 0 and "(done)" or "(your own words)" })
    local _, index = ui.select(question.question, choices, function(option)
      return option.label .. (option.description and ": " .. option.description or "")
    end)
    if not index then
      return nil
    elseif index > #options then
      break
    end
    table.insert(picked, table.remove(options, index).label)
    options = question.multiple and options or {}
  end
  if #picked > 0 then
    return picked
  end
  local words = ui.input(question.question)
  return words and (words == "" and {} or { words })
end

--- What each key answers. A function that gives nil leaves the ask open.
local KEYS = {
  permission = {
    y = { decision = "allow" },
    a = { decision = "always" },
    e = function(ask, self)
      self:compare(ask)
    end,
    n = { decision = "deny" },
    r = function()
      local reason = ui.input("Tell the model why:")
      return reason and { decision = "deny", reason = reason }
    end,
  },
  plan = {
    y = { decision = "allow" },
    m = function(ask)
      local mode = ui.select("Edit mode", ask.editModes)
      return mode and { decision = "allow", edits = mode }
    end,
    n = { decision = "deny" },
    r = function()
      local remark = ui.input("What to change in the plan:")
      return remark and { decision = "deny", reason = remark }
    end,
  },
  question = {
    n = { decision = "deny" },
    ["<CR>"] = function(ask)
      local answers = {}
      for index, question in ipairs(ask.questions) do
        answers[index] = ask_question(question)
        if not answers[index] then
          return nil
        end
      end
      return { answers = answers }
    end,
  },
}

function Asks:answer(ask, answer)
  if type(answer) == "function" then
    answer = answer(ask, self)
  end
  if answer then
    local params = vim.tbl_extend("error", answer, { askId = ask.askId })
    if answer.decision ~= "deny" and self.proposal and self.proposal.ask_id == ask.askId then
      params.content = self.proposal:amended()
    end
    if params.content and answer.decision == "always" then
      error({ message = "an edit that you have changed can be allowed only once; press y" })
    end
    -- The edit may be to a file in which the person has typed just now.
    self.session:provide()
    local ok, failure = pcall(self.session.call, self.session, "session/answer", params)
    if not ok and failure.code ~= ALREADY_ANSWERED then
      error(failure)
    end
  end
end

--- Opens the edit of an ask side by side.
function Asks:compare(ask)
  if self.proposal and self.proposal:focus() then
    return
  end
  local detail = self.session:call("ask/get", { askId = ask.askId })
  if not detail.after then
    error({ message = "only an edit of one text file can be compared and changed" })
  elseif ask == self.shown then
    self:close_proposal()
    self.proposal = Proposal.open(detail)
  end
end

--- Allows the edit that is open side by side, as it stands there.
function Asks:accept()
  if not (self.proposal and self.proposal:is_open()) then
    error({ message = "no edit is open; press e in the window of :CxagentAnswer" })
  end
  self:answer(self.shown, { decision = "allow" })
end

function Asks:close_proposal()
  if self.proposal then
    self.proposal:close()
    self.proposal = nil
  end
end

--- Brings the window in line with the open asks. It never takes the cursor, or a key that was
--- meant for a file could answer.
function Asks:show()
  local ask = self.open[1]
  if ask ~= self.shown then
    self:hide()
  end
  if not self:window() then
    self.shown = ask
    self.buffer = ask and self:present(ask)
  end
end

function Asks:present(ask)
  local buffer = api.nvim_create_buf(false, true)
  local lines = describe(ask)
  api.nvim_buf_set_lines(buffer, 0, -1, true, lines)
  api.nvim_buf_set_name(buffer, "cxagent://ask/" .. ask.askId)
  vim.bo[buffer].filetype = ask.plan and "markdown" or "diff"
  vim.bo[buffer].bufhidden = "wipe"
  vim.bo[buffer].modeline = false
  vim.bo[buffer].modifiable = false
  for key, answer in pairs(KEYS[ask.kind] or {}) do
    vim.keymap.set("n", key, function()
      rpc.async(self.answer, self, ask, answer)
    end, { buffer = buffer, nowait = true })
  end
  local current = api.nvim_get_current_win()
  vim.cmd("botright sbuffer " .. buffer)
  vim.cmd("setlocal wrap nofoldenable nodiff noscrollbind nocursorbind")
  vim.cmd("resize " .. math.min(#lines + 1, math.floor(vim.o.lines / 2)))
  api.nvim_set_current_win(current)
  return buffer
end

--- The window that shows an ask, if there is one.
function Asks:window()
  return self.buffer and vim.fn.win_findbuf(self.buffer)[1]
end

function Asks:hide()
  self:close_proposal()
  if self.buffer and api.nvim_buf_is_valid(self.buffer) then
    api.nvim_buf_delete(self.buffer, { force = true })
  end
  self.shown = nil
  self.buffer = nil
end

return Asks
