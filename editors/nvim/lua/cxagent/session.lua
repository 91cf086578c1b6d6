-- Follows one session: its log goes to a transcript, across any number of lost connections.

local Asks = require("cxagent.asks")
local Transcript = require("cxagent.transcript")
local daemon = require("cxagent.daemon")
local rpc = require("cxagent.rpc")

local RETRY_MS = 500

local Session = {}
Session.__index = Session

--- `described` is the result of `session/create` or `session/get`.
function Session.follow(described)
  local self = setmetatable({ id = described.id, cwd = described.cwd, seq = 0, history = described.head }, Session)
  self.transcript = Transcript.new(described, function()
    self:leave()
  end)
  self.asks = Asks.new(self)
  self:connect(daemon.connect)
  return self
end

--- Calls a method on this session. Unlike the passive retries, this starts a daemon that is gone.
function Session:call(method, params)
  self:connect(daemon.connect)
  return self.connection:call(method, vim.tbl_extend("error", { sessionId = self.id }, params or {}))
end

--- Leaving cancels nothing.
function Session:leave()
  self.has_left = true
  self.asks:hide()
  if self.connection then
    self.connection:close()
  end
end

function Session:connect(open_connection)
  if self.connection then
    return
  end
  local connection
  connection = open_connection(function()
    if connection and connection == self.connection then
      self.connection = nil
      self.transcript:note("The daemon is gone. Waiting for it; a prompt starts it.")
      self:retry()
    end
  end)
  -- A command and a retry may both have been connecting.
  if connection and (self.connection or self.has_left) then
    connection:close()
  elseif connection then
    self.connection = connection
    self:subscribe(connection)
  end
end

function Session:retry()
  vim.defer_fn(function()
    if not self.connection and not self.has_left then
      rpc.async(self.connect, self, daemon.reconnect)
      self:retry()
    end
  end, RETRY_MS)
end

--- Pages without deltas catch up fast, and the subscription goes on from where they end.
function Session:subscribe(connection)
  repeat
    local page = connection:call("session/events", { sessionId = self.id, after = self.seq, skipDeltas = true })
    for _, event in ipairs(page.events) do
      self:receive(event)
    end
  until #page.events == 0 or self.seq >= page.head
  self.asks:show()
  connection:subscribe("session/subscribe", { sessionId = self.id, after = self.seq }, function(event, failure)
    if failure then
      self.transcript:note(failure.message)
      return self:leave()
    end
    self:receive(event)
    if event.type == "ask.opened" or event.type == "ask.closed" then
      self.asks:show()
    end
  end)
end

--- Buffers with changes of their own are left to Neovim, which asks.
local function reload_files()
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    if vim.api.nvim_buf_is_loaded(buffer) and vim.bo[buffer].buftype == "" and not vim.bo[buffer].modified then
      vim.cmd("silent! checktime " .. buffer)
    end
  end
end

function Session:receive(event)
  self.seq = event.seq
  self.transcript:add(event)
  self.asks:observe(event)
  -- Commands and sub-agents change files too, and no event names those.
  if self.seq > self.history and (event.type == "tool.finished" or event.type == "session.rewound") then
    reload_files()
  end
end

return Session
