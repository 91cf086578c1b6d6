-- JSON-RPC 2.0 on a Unix socket, one message a line.
-- Calls look blocking: they suspend the coroutine that `rpc.async` started, never the editor.

local uv = vim.uv or vim.loop

local M = {}

local LOST = { message = "the connection to the daemon was lost" }

--- A call that fails with this has had no effect, and the next daemon can take it.
local HANDED_OVER = { message = "the daemon was restarted" }

--- The daemon's refusal of a line that it can't read names no request, so those are caught here.
local MAX_LINE = 32 * 1024 * 1024

local function resume(thread, ...)
  local ok, failure = coroutine.resume(thread, ...)
  if not ok then
    local message = type(failure) == "table" and failure.message or debug.traceback(thread, failure)
    vim.notify("cxagent: " .. message, vim.log.levels.ERROR)
  end
end

--- Runs `work` as a coroutine, and shows the error that it raises, if any.
function M.async(work, ...)
  resume(coroutine.create(work), ...)
end

--- Calls `start` with a callback, and returns what that callback gets.
function M.await(start)
  local thread = coroutine.running()
  start(vim.schedule_wrap(function(...)
    resume(thread, ...)
  end))
  return coroutine.yield()
end

--- Gives the result of `work`, and runs it again whenever a restart of the daemon cuts it short.
function M.across_restarts(work)
  while true do
    local ok, result = pcall(work)
    if ok then
      return result
    elseif result ~= HANDED_OVER then
      error(result, 0)
    end
  end
end

--- A buffer or a variable may hold any bytes, and `vim.json` passes them on.
function M.is_utf8(text)
  return (pcall(vim.fn.json_encode, text))
end

local Connection = {}
Connection.__index = Connection

--- Gives a connection, or nil and the cause. `on_close` runs when the daemon hangs up, and is told
--- whether that is for a restart.
function M.connect(socket, on_close)
  -- Requests carry the environment, so nobody else's listener may get them.
  local file, failure = uv.fs_stat(socket)
  if not file or file.uid ~= uv.getuid() then
    return nil, failure or (socket .. " belongs to another user")
  end
  local pipe = uv.new_pipe(false)
  failure = M.await(function(done)
    pipe:connect(socket, done)
  end)
  if failure then
    pipe:close()
    return nil, failure
  end
  local self = setmetatable({ pipe = pipe, last_id = 0, waiting = {}, listeners = {}, pieces = {} }, Connection)
  pipe:read_start(vim.schedule_wrap(function(_, chunk)
    if chunk then
      self:receive(chunk)
    else
      self:close(on_close)
    end
  end))
  return self
end

--- Gives the result, or nil and an error `{code?, message}`.
function Connection:try(method, params)
  if self.pipe:is_closing() then
    return nil, self.ending or LOST
  end
  self.last_id = self.last_id + 1
  local line = vim.json.encode({ jsonrpc = "2.0", id = self.last_id, method = method, params = params })
  if #line > MAX_LINE then
    return nil, { message = "the request is over the limit of 32 MiB; send less" }
  elseif not M.is_utf8(line) then
    return nil, { message = "the text is not UTF-8; read its file again with :edit ++enc=NAME" }
  end
  self.pipe:write(line .. "\n")
  self.waiting[self.last_id] = coroutine.running()
  return coroutine.yield()
end

--- Gives the result, or raises the error.
function Connection:call(method, params)
  local result, failure = self:try(method, params)
  if failure then
    error(failure)
  end
  return result
end

--- `listener` gets each item, or nil and the error that ends the subscription.
function Connection:subscribe(method, params, listener)
  -- The caller is resumed before the next line is read, so no item can slip past.
  self.listeners[self:call(method, params)] = listener
end

--- If it was open, `on_close` runs before the calls fail, so that they find what takes its place.
function Connection:close(on_close)
  if self.pipe:is_closing() then
    return
  end
  self.pipe:close()
  if on_close then
    on_close(self.ending == HANDED_OVER)
  end
  for _, thread in pairs(self.waiting) do
    resume(thread, nil, self.ending or LOST)
  end
end

--- A chunk ends anywhere, also inside a character.
function Connection:receive(chunk)
  for index, piece in ipairs(vim.split(chunk, "\n", { plain = true })) do
    if index > 1 and not self.pipe:is_closing() then
      local line = table.concat(self.pieces)
      self.pieces = {}
      self:dispatch(vim.json.decode(line))
    end
    table.insert(self.pieces, piece)
  end
end

function Connection:dispatch(message)
  local thread = self.waiting[message.id]
  local listener = message.params and self.listeners[message.params.subscription]
  if thread then
    self.waiting[message.id] = nil
    resume(thread, message.result, message.error)
  elseif listener then
    M.async(listener, message.params.result, message.params.error)
  elseif message.method == "daemon/handedOver" then
    self.ending = HANDED_OVER
  elseif message.error then
    vim.notify("cxagent: " .. message.error.message, vim.log.levels.ERROR)
  end
end

return M
