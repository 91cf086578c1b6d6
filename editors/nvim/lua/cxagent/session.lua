-- Follows one session: its log goes to a transcript, across any number of lost connections.

local Asks = require("cxagent.asks")
local Transcript = require("cxagent.transcript")
local buffers = require("cxagent.buffers")
local daemon = require("cxagent.daemon")
local diagnostics = require("cxagent.diagnostics")
local rpc = require("cxagent.rpc")

local RETRY_MS = 500
local NAME_TAKEN = -32011

--- These come in floods, and change nothing but the transcript.
local STREAMED = {
  ["assistant.delta"] = true,
  ["reasoning.delta"] = true,
  ["call.progress"] = true,
  ["tool.output"] = true,
}

--- Files may have changed before each of these. Commands and sub-agents change files that no event names.
local AFTER_WRITES = {
  ["tool.finished"] = true,
  ["check.finished"] = true,
  ["turn.ended"] = true,
  ["session.rewound"] = true,
  ["session.redone"] = true,
}

local Session = {}
Session.__index = Session

--- `described` is the result of `session/create` or `session/get`. `on_changes` gets the session when its
--- changed files may be others.
function Session.follow(described, on_changes)
  local self = { id = described.id, described = described, on_changes = on_changes, seq = 0, history = described.head }
  setmetatable(self, Session)
  self.transcript = Transcript.new(described, function()
    self:leave()
  end)
  self.asks = Asks.new(self)
  self:reach(daemon.connect)
  self.stop_watching = buffers.watch(function()
    rpc.async(self.provide_if_changed, self)
  end)
  return self
end

local function announce_status()
  vim.cmd("redrawstatus!")
  vim.api.nvim_exec_autocmds("User", { pattern = "CxagentStatus", modeline = false })
end

--- Reads the description again. What happens meanwhile costs one more request, however much it is.
function Session:describe()
  self.is_stale = true
  if self.is_describing then
    return
  end
  self.is_describing = true
  while self.is_stale and self.connection do
    self.is_stale = false
    self.described = self.connection:try("session/get", { sessionId = self.id }) or self.described
  end
  self.is_describing = false
  announce_status()
end

--- Names the unsaved files to the daemon, and offers the tool. Another editor may hold that already.
function Session:provide()
  local connection = self.connection
  if not connection then
    return
  end
  self.unsaved = buffers.unsaved()
  local params = { sessionId = self.id, unsaved = #self.unsaved > 0 and self.unsaved or nil }
  -- Looking at a script's session must not change its tools.
  if diagnostics.is_enabled() and not self.described.kind then
    params.tools = { diagnostics.TOOL }
  end
  local _, failure = connection:try("session/provide", params)
  self.has_tool = params.tools ~= nil and not failure
  if failure and failure.code == NAME_TAKEN then
    params.tools = nil
    -- A newer list may have been sent meanwhile, which this one must not replace with an older.
    params.unsaved = #self.unsaved > 0 and self.unsaved or nil
    _, failure = connection:try("session/provide", params)
  end
  -- A new connection provides again, so a lost one is no fault.
  if failure and failure.code then
    error(failure)
  end
end

function Session:provide_if_changed()
  if not self.has_left and not vim.deep_equal(buffers.unsaved(), self.unsaved) then
    self:provide()
  end
end

--- An error means that the call has ended, or that the daemon has failed it with the connection.
function Session:run_tool(connection, event)
  local ok, result = pcall(diagnostics.run, self, event.arguments or {})
  local output = ok and result or result.message or result
  connection:try("tool/result", { sessionId = self.id, callId = event.callId, output = output, isError = not ok })
end

--- Unlike the passive retries, this starts a daemon that is gone.
function Session:call_daemon(method, params)
  return rpc.across_restarts(function()
    self:connect(daemon.connect)
    return self.connection:call(method, params)
  end)
end

--- Calls a method on this session.
function Session:call(method, params)
  return self:call_daemon(method, vim.tbl_extend("error", { sessionId = self.id }, params or {}))
end

--- Sends a prompt or a command, with all that a turn from this editor needs.
--- It gives nil, and sends nothing, if `is_cancelled` says so once the daemon is there.
function Session:start(method, params, is_cancelled)
  params.sessionId = self.id
  params.env = daemon.environment()
  return rpc.across_restarts(function()
    self:connect(daemon.connect)
    local connection = self.connection
    self:provide()
    if is_cancelled and is_cancelled() then
      return nil
    end
    params.overrides = self.has_tool and { allow = { diagnostics.TOOL.name } } or nil
    return connection:call(method, params)
  end)
end

--- Leaving cancels nothing.
function Session:leave()
  self.has_left = true
  self.asks:hide()
  if self.stop_watching then
    self.stop_watching()
  end
  if self.connection then
    self.connection:close()
  end
  vim.schedule(announce_status)
end

function Session:connect(open_connection)
  if self.connection then
    return
  end
  local connection
  connection = open_connection(function(is_restart)
    if connection and connection == self.connection then
      self.connection = nil
      rpc.async(is_restart and self.follow_restart or self.wait_for_daemon, self)
    end
  end)
  -- A command and a retry may both have been connecting.
  if connection and (self.connection or self.has_left) then
    connection:close()
  elseif connection then
    self.connection = connection
    self:subscribe(connection)
    rpc.async(self.provide, self)
    rpc.async(self.describe, self)
  end
end

function Session:reach(open_connection)
  rpc.across_restarts(function()
    self:connect(open_connection)
  end)
end

--- The socket stays open through a restart, so connecting waits for the next daemon.
function Session:follow_restart()
  self.is_restarting = true
  -- A failure leaves no connection, which the transcript then tells of.
  pcall(self.reach, self, daemon.reconnect)
  self.is_restarting = false
  if not self.connection and not self.has_left then
    self:wait_for_daemon()
  end
end

function Session:wait_for_daemon()
  self.transcript:note("The daemon is gone. Waiting for it; a prompt starts it.")
  announce_status()
  self:retry()
end

function Session:retry()
  vim.defer_fn(function()
    if not self.connection and not self.has_left then
      rpc.async(self.reach, self, daemon.reconnect)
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
    elseif event.type == "tool.started" and event.clientId and event.clientId == connection.client_id then
      rpc.async(self.run_tool, self, connection, event)
    end
    if not STREAMED[event.type] then
      rpc.async(self.describe, self)
      self:provide_if_changed()
    end
  end)
end

function Session:receive(event)
  self.seq = event.seq
  self.transcript:add(event)
  self.asks:observe(event)
  if event.type == "turn.started" then
    self.first_turn = self.first_turn or event.turnId
  elseif event.type == "turn.ended" and #event.changedFiles > 0 then
    self.last_changing_turn = event.turnId
  end
  if self.seq > self.history and AFTER_WRITES[event.type] then
    buffers.reload()
    if event.type ~= "tool.finished" then
      rpc.async(self.on_changes, self)
    end
  end
end

return Session
