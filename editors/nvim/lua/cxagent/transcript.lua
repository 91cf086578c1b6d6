-- A session's events as a Markdown buffer.

local api = vim.api

local Transcript = {}
Transcript.__index = Transcript

local OUTPUT_LINES = 8

function Transcript.new(session, on_wipe)
  local buffer = api.nvim_create_buf(false, true)
  api.nvim_buf_set_name(buffer, "cxagent://" .. session.id)
  vim.bo[buffer].filetype = "markdown"
  vim.bo[buffer].undolevels = -1
  vim.bo[buffer].modifiable = false
  api.nvim_create_autocmd("BufUnload", { buffer = buffer, callback = on_wipe })
  return setmetatable({ buffer = buffer, calls = {}, settings = {} }, Transcript)
end

--- Opens a window on it, unless this tab has one. The cursor stays where it is.
function Transcript:show()
  if vim.fn.bufwinid(self.buffer) == -1 then
    local current = api.nvim_get_current_win()
    vim.cmd("botright vertical sbuffer " .. self.buffer)
    vim.cmd("setlocal wrap linebreak nonumber norelativenumber | normal! G")
    api.nvim_set_current_win(current)
  end
end

--- Replaces everything from the start of the line `first` (from 0) with `text`.
function Transcript:replace(first, text)
  local last = api.nvim_buf_line_count(self.buffer)
  local following = vim.tbl_filter(function(window)
    return api.nvim_win_get_cursor(window)[1] == last
  end, vim.fn.win_findbuf(self.buffer))
  vim.bo[self.buffer].modifiable = true
  api.nvim_buf_set_lines(self.buffer, first, -1, false, vim.split(text, "\n", { plain = true }))
  vim.bo[self.buffer].modifiable = false
  local new_last = api.nvim_buf_line_count(self.buffer)
  -- Placing the cursor lays out its whole line, which is too slow for each word of a long one.
  for _, window in ipairs(new_last ~= last and following or {}) do
    api.nvim_win_set_cursor(window, { new_last, 0 })
  end
end

function Transcript:last_line()
  return api.nvim_buf_line_count(self.buffer) - 1
end

function Transcript:append(text)
  self:replace(self:last_line(), api.nvim_buf_get_lines(self.buffer, -2, -1, true)[1] .. text)
end

--- Adds a paragraph. A reply that is streaming stays at the end, where its deltas go.
function Transcript:paragraph(text)
  local streamed = self.reply and table.concat(api.nvim_buf_get_lines(self.buffer, self.reply, -1, true), "\n")
  self:replace(self.reply or self:last_line(), text:gsub("\r\n", "\n") .. "\n\n")
  if streamed then
    self.reply = self:last_line()
    self:append(streamed)
  end
end

function Transcript:note(text)
  self:paragraph("_" .. text .. "_")
end

function Transcript:verbatim(text, language)
  local fence = "```"
  while text:find(fence, 1, true) do
    fence = fence .. "`"
  end
  self:paragraph(fence .. (language or "") .. "\n" .. text:gsub("\n$", "") .. "\n" .. fence)
end

function Transcript:drop_deltas()
  if self.reply then
    self:replace(self.reply, "")
    self.reply = nil
  end
end

local function tail(output)
  local lines = vim.split(vim.trim(output), "\n", { plain = true })
  local hidden = #lines - OUTPUT_LINES
  return hidden > 0 and ("… %d more\n"):format(hidden) .. table.concat(lines, "\n", hidden + 1) or output
end

--- Names the settings that let the agent do more than its edit mode says.
local function lifted_guards(settings)
  local sandbox = settings.sandbox or {}
  local lifted = {}
  if settings.onAsk == "allow" then
    table.insert(lifted, "allows every ask")
  end
  if sandbox.mode == "off" then
    table.insert(lifted, "sandbox off")
  end
  if sandbox.network then
    table.insert(lifted, "network open")
  elseif #(sandbox.domains or {}) > 0 then
    table.insert(lifted, "more hosts reachable")
  end
  if #(sandbox.writable or {}) > 0 then
    table.insert(lifted, "more folders writable")
  end
  return table.concat(lifted, ", ")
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
    local before = lifted_guards(self.settings)
    self.settings.onAsk = event.onAsk or self.settings.onAsk
    self.settings.sandbox = event.sandbox or self.settings.sandbox
    local lifted = lifted_guards(self.settings)
    if lifted ~= before then
      self:note("From here on: " .. (lifted == "" and "the usual asks and sandbox" or lifted))
    end
  end,
  ["turn.started"] = function(self, event)
    local lifted = lifted_guards(event.overrides or {})
    if lifted ~= "" then
      self:note("In this turn: " .. lifted)
    end
  end,
  ["user.message"] = function(self, event)
    local attached = event.attachments and "\nAttached: " .. table.concat(event.attachments, ", ") or ""
    self:paragraph("> " .. (event.text .. attached):gsub("\n", "\n> "))
  end,
  ["assistant.delta"] = function(self, event)
    self.reply = self.reply or self:last_line()
    self:append(event.text)
  end,
  ["assistant.message"] = function(self, event)
    self:drop_deltas()
    if vim.trim(event.text) ~= "" then
      self:paragraph(vim.trim(event.text))
    end
  end,
  ["step.retrying"] = function(self, event)
    self:drop_deltas()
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
  ["tool.started"] = function(self, event)
    self.calls[event.callId] = event.name
    self:paragraph("● " .. event.summary)
  end,
  ["tool.finished"] = function(self, event)
    if event.diff then
      self:verbatim(event.diff, "diff")
    elseif event.isError or self.calls[event.callId] == "run_shell" then
      self:verbatim(tail(event.output))
    end
    self.calls[event.callId] = nil
  end,
  ["check.started"] = function(self, event)
    self:paragraph("● Check " .. event.command:gsub("\n", " "))
  end,
  ["check.finished"] = function(self, event)
    if vim.trim(event.output) ~= "" then
      self:verbatim(tail(event.output))
    end
    self:note(event.exitCode == 0 and "The check passed" or "The check did not pass")
  end,
  ["ask.opened"] = function(self, event)
    self:paragraph("? " .. event.summary)
  end,
  ["ask.closed"] = function(self, event)
    self:note(("%s, by %s"):format(event.decision, event.by))
  end,
  ["context.reset"] = function(self, event)
    self:note("Context " .. event.reason)
  end,
  ["session.rewound"] = function(self, event)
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
  ["turn.ended"] = function(self, event)
    if event.outcome ~= "completed" then
      self:note("Turn " .. event.outcome .. (event.error and ": " .. event.error.message or ""))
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
