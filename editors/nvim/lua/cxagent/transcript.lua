-- A session's events as a Markdown buffer.

local Page = require("cxagent.page")
local status = require("cxagent.status")

local Transcript = {}
Transcript.__index = Transcript

--- What is still growing shows only its end.
local LIVE_LINES = 8
local LIVE_BYTES = 2000

--- A diff or a failure starts unfolded if it has at most this many lines.
local OPEN_LINES = 30

local NAMED_FILES = 10

--- What these tools give is for the model, and tells a person nothing new.
local QUIET_TOOLS = { read_file = true, skill = true, todowrite = true, ask_user = true }

local TODO_MARKS = { completed = "x", in_progress = ">", cancelled = "-" }

function Transcript.new(session, on_unload)
  local page = Page.new("cxagent://" .. session.id, on_unload)
  return setmetatable({ page = page, cwd = session.cwd, calls = {}, settings = {} }, Transcript)
end

local function fenced(text, language)
  local fence = "```"
  while text:find(fence, 1, true) do
    fence = fence .. "`"
  end
  return fence .. (language or "") .. "\n" .. text:gsub("\n$", "") .. "\n" .. fence
end

function Transcript:note(text)
  self.page:add("_" .. text .. "_")
end

function Transcript:verbatim(text)
  self.page:add(fenced(text))
end

local function without_colours(output)
  return (output:gsub("\27%[[%d;?]*%a", ""))
end

--- The cut may fall inside a character, whose rest then goes too.
local function end_of(text)
  local lines = vim.split((text:sub(-LIVE_BYTES):gsub("^[\128-\191]+", "")), "\n", { plain = true })
  return table.concat(lines, "\n", math.max(1, #lines - LIVE_LINES))
end

local function open_if_short(text)
  return select(2, text:gsub("\n", "")) <= OPEN_LINES and "open" or "closed"
end

function Transcript:start_call(event, summary)
  local title = "● " .. summary:gsub("\n", " ")
  self.calls[event.callId] = { name = event.name, title = title, live = "", block = self.page:add(title) }
end

--- Writes a call's result under its title. A refused call has no title yet.
function Transcript:finish_call(event, has_failed)
  local call = self.calls[event.callId] or { title = "● Not run", block = self.page:add() }
  self.calls[event.callId] = nil
  local title = has_failed and call.title:gsub("^●", "✗") or call.title
  local body = ""
  if event.diff then
    body = "\n" .. fenced(event.diff, "diff")
  elseif vim.trim(event.output) ~= "" and (has_failed or not QUIET_TOOLS[call.name]) then
    body = "\n" .. fenced(without_colours(event.output))
  end
  self.page:rewrite(call.block, title .. body, (has_failed or event.diff) and open_if_short(body) or "closed")
end

--- Puts the whole texts in the place of their deltas, or without them drops the deltas.
function Transcript:end_reply(reasoning, text)
  local function settle(block, whole, fold)
    if block then
      self.page:rewrite(block, whole, fold)
    elseif whole then
      self.page:add(whole, fold)
    end
  end
  reasoning, text = vim.trim(reasoning or ""), vim.trim(text or "")
  settle(self.reasoning, reasoning ~= "" and "◌ Reasoning\n" .. fenced(reasoning) or nil, "closed")
  settle(self.reply, text ~= "" and text or nil)
  self.reasoning, self.thoughts, self.reply = nil, nil, nil
end

--- Only the newest list stays unfolded.
function Transcript:show_todos(todos)
  if self.todos then
    self.page:rewrite(self.todos.block, self.todos.text, "closed")
    self.todos = nil
  end
  if #todos > 0 then
    local text = "☐ Todos " .. status.todos(todos)
    for _, todo in ipairs(todos) do
      text = ("%s\n- [%s] %s"):format(text, TODO_MARKS[todo.status] or " ", todo.text)
    end
    self.todos = { text = text, block = self.page:add(text, "open") }
  end
end

function Transcript:names(paths)
  local names = {}
  for index = 1, math.min(#paths, NAMED_FILES) do
    local path = paths[index]
    names[index] = vim.startswith(path, self.cwd .. "/") and path:sub(#self.cwd + 2) or path
  end
  return table.concat(names, ", ") .. (#paths > #names and (" and %d more"):format(#paths - #names) or "")
end

--- Says what a rewind or a redo did to the files.
local function file_counts(event)
  local removed = #(event.removed or {})
  local left = #event.conflicts + #(event.uncertain or {})
  return ("%d restored, %d removed, %d left as they are"):format(#event.restored - removed, removed, left)
end

--- What each type of event adds. Types that aren't here are ignored, as the protocol asks.
local handlers = {
  ["session.updated"] = function(self, event)
    local before = status.lifted_guards(self.settings)
    for _, name in ipairs(event.reset or {}) do
      local part = name:match("^sandbox%.(.*)")
      local settings = part and (self.settings.sandbox or {}) or self.settings
      settings[part or name] = nil
    end
    self.settings.onAsk = event.onAsk or self.settings.onAsk
    self.settings.sandbox = vim.tbl_extend("force", self.settings.sandbox or {}, event.sandbox or {})
    local lifted = status.lifted_guards(self.settings)
    if lifted ~= before then
      self:note("From here on: " .. (lifted == "" and "the usual asks and sandbox" or lifted))
    end
    if event.todos then
      self:show_todos(event.todos)
    end
  end,
  ["turn.started"] = function(self, event)
    local lifted = status.lifted_guards(event.overrides or {})
    if lifted ~= "" then
      self:note("In this turn: " .. lifted)
    end
  end,
  ["user.message"] = function(self, event)
    local attached = event.attachments and "\nAttached: " .. table.concat(event.attachments, ", ") or ""
    self.page:add("> " .. (event.text .. attached):gsub("\n", "\n> "))
  end,
  ["reasoning.delta"] = function(self, event)
    self.thoughts = (self.thoughts or "") .. event.text
    self.reasoning = self.reasoning or self.page:add()
    self.page:rewrite(self.reasoning, "◌ Reasoning\n" .. fenced(end_of(self.thoughts)), "open")
  end,
  ["assistant.delta"] = function(self, event)
    self.reply = self.reply or self.page:add("")
    self.page:append(self.reply, event.text)
  end,
  ["assistant.message"] = function(self, event)
    self:end_reply(event.reasoning or self.thoughts, event.text)
  end,
  ["step.retrying"] = function(self, event)
    self:end_reply()
    -- An outage is told once, and not at each attempt.
    if not event.parked then
      self:note("Trying again: " .. event.reason)
    elseif self.parked_seq ~= event.seq - 1 then
      self:note("Parked: " .. event.reason)
    end
    self.parked_seq = event.parked and event.seq
  end,
  ["step.waiting"] = function(self, event)
    self:note(("Waiting for a model slot, in place %d"):format(event.position))
  end,
  ["turn.queued"] = function(self, event)
    self:note("Queued: " .. event.text:match("[^\n]*"))
  end,
  ["turn.steered"] = function(self, event)
    self:note("For the next step: " .. event.text:match("[^\n]*"))
  end,
  ["tool.started"] = function(self, event)
    self:start_call(event, event.summary)
  end,
  ["tool.output"] = function(self, event)
    local call = self.calls[event.callId]
    if call then
      call.live = end_of(call.live .. event.text)
      self.page:rewrite(call.block, call.title .. "\n" .. fenced(without_colours(call.live)), "open")
    end
  end,
  ["tool.finished"] = function(self, event)
    self:finish_call(event, event.isError)
  end,
  ["check.started"] = function(self, event)
    self:start_call(event, (event.purpose and "Run " or "Check ") .. event.command)
  end,
  ["check.finished"] = function(self, event)
    self:finish_call(event, event.exitCode ~= 0)
    if not event.purpose and not event.stopped then
      self:note(event.exitCode == 0 and "The check passed" or "The check did not pass")
    end
  end,
  ["ask.opened"] = function(self, event)
    self.page:add("? " .. event.summary .. (event.plan and "\n" .. event.plan or ""), event.plan and "closed")
  end,
  ["ask.closed"] = function(self, event)
    self:note(("%s%s, by %s"):format(event.decision, event.amended and " with changes" or "", event.by))
  end,
  ["context.reset"] = function(self, event)
    self:note("Context " .. event.reason)
  end,
  ["session.rewound"] = function(self, event)
    if event.partial then
      return self:note("Took back a part of " .. self:names(event.restored))
    end
    self:note("Rewound: " .. file_counts(event))
    for _, remark in ipairs(event.remarks or {}) do
      self:note(remark)
    end
  end,
  ["session.redone"] = function(self, event)
    self:note("Redone: " .. file_counts(event))
  end,
  ["notice"] = function(self, event)
    self:note(event.text)
  end,
  ["workflow.updated"] = function(self, event)
    self:note(("Workflow %s: %s"):format(event.run.name, event.run.status))
  end,
  ["turn.ended"] = function(self, event)
    if event.outcome ~= "completed" then
      local cause = event.error and event.error.message or event.limit
      self:note("Turn " .. event.outcome .. (cause and ": " .. cause or ""))
    end
    if #event.changedFiles > 0 then
      self:note(("Changed %s; see :CxagentChanges"):format(self:names(event.changedFiles)))
    end
  end,
}

function Transcript:add(event)
  local handler = handlers[event.type]
  if handler then
    handler(self, event)
  end
end

return Transcript
