-- The buffers of files: which are unsaved, and reloading the others.

local rpc = require("cxagent.rpc")

local api = vim.api
local uv = vim.uv or vim.loop

local M = {}

--- When a buffer last got new text from the disk, in the milliseconds of `uv.now`.
M.reloaded_at = -math.huge

--- The path of a buffer's file, or nil if it has none.
function M.path(buffer)
  local name = api.nvim_buf_get_name(buffer)
  return vim.bo[buffer].buftype == "" and name:sub(1, 1) == "/" and rpc.is_utf8(name) and name or nil
end

--- The daemon names files by their real paths.
function M.real(path)
  return vim.fn.resolve(vim.fn.fnamemodify(path, ":p"))
end

--- The loaded buffer of a file, if there is one.
function M.find(path)
  for _, buffer in ipairs(api.nvim_list_bufs()) do
    local name = api.nvim_buf_is_loaded(buffer) and M.path(buffer)
    if name and M.real(name) == M.real(path) then
      return buffer
    end
  end
end

function M.unsaved()
  local paths = {}
  for _, info in ipairs(vim.fn.getbufinfo({ bufmodified = 1 })) do
    paths[#paths + 1] = M.path(info.bufnr)
  end
  return paths
end

--- Calls `listener` when other files may be unsaved. Returns a function that stops this.
function M.watch(listener)
  -- Only the current buffer has `BufModifiedSet`, so a change to others shows at the next pause.
  local events = { "BufModifiedSet", "BufWritePost", "BufUnload", "BufEnter", "CursorHold", "FocusLost" }
  local id = api.nvim_create_autocmd(events, { callback = vim.schedule_wrap(listener) })
  return function()
    id = id and api.nvim_del_autocmd(id)
  end
end

--- Buffers with changes of their own are left to Neovim, which asks.
function M.reload()
  for _, buffer in ipairs(api.nvim_list_bufs()) do
    if api.nvim_buf_is_loaded(buffer) and vim.bo[buffer].buftype == "" and not vim.bo[buffer].modified then
      local tick = api.nvim_buf_get_changedtick(buffer)
      vim.cmd("silent! checktime " .. buffer)
      if api.nvim_buf_is_valid(buffer) and api.nvim_buf_get_changedtick(buffer) ~= tick then
        M.reloaded_at = uv.now()
      end
    end
  end
end

return M
