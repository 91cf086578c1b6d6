-- A read-only buffer that is a list of blocks. A block can be rewritten, and can be a fold.
-- The folds are manual ones, since Neovim updates no other kind while a person types.

local api = vim.api

local Page = {}
Page.__index = Page

local WINDOW_OPTIONS = "setlocal wrap linebreak nonumber norelativenumber foldenable foldmethod=manual"
  .. [[ foldtext=getline(v:foldstart).'\ \ ('.(v:foldend-v:foldstart+1).'\ lines)\ ']]

function Page.new(name, on_unload)
  local buffer = api.nvim_create_buf(false, true)
  local self = setmetatable({ buffer = buffer, blocks = {} }, Page)
  api.nvim_buf_set_name(buffer, name)
  vim.bo[buffer].modeline = false
  vim.bo[buffer].filetype = "markdown"
  vim.bo[buffer].undolevels = -1
  vim.bo[buffer].modifiable = false
  api.nvim_create_autocmd("BufUnload", { buffer = buffer, callback = on_unload })
  api.nvim_create_autocmd("BufWinEnter", {
    buffer = buffer,
    callback = function()
      self:set_up_window()
    end,
  })
  return self
end

--- Makes a block's fold in the current window. The blank line at its end stays outside.
local function make_fold(block, state)
  if state and block.count > 2 and vim.wo.foldmethod == "manual" then
    local range = ("%d,%d"):format(block.first + 1, block.first + block.count - 1)
    vim.cmd(range .. "fold")
    if state == "open" then
      vim.cmd(range .. "foldopen")
    end
  end
end

function Page:set_up_window()
  vim.cmd(WINDOW_OPTIONS)
  vim.opt_local.statusline = "%{v:lua.require'cxagent'.status()}"
  vim.cmd("normal! zEG")
  for _, block in ipairs(self.blocks) do
    make_fold(block, block.fold)
  end
end

--- Opens a window on it, unless this tab has one. The cursor stays where it is.
function Page:show()
  if vim.fn.bufwinid(self.buffer) == -1 then
    local current = api.nvim_get_current_win()
    vim.cmd("botright vsplit | buffer " .. self.buffer)
    api.nvim_set_current_win(current)
  end
end

--- Makes a change, and keeps each cursor that was on the last line there.
function Page:following(change)
  local last = api.nvim_buf_line_count(self.buffer)
  local windows = vim.tbl_filter(function(window)
    return api.nvim_win_get_cursor(window)[1] == last
  end, vim.fn.win_findbuf(self.buffer))
  change()
  local new_last = api.nvim_buf_line_count(self.buffer)
  -- Placing the cursor lays out its whole line, which is too slow for each word of a long one.
  for _, window in ipairs(new_last ~= last and windows or {}) do
    api.nvim_win_set_cursor(window, { new_last, 0 })
  end
end

--- Replaces `count` lines of a block from the line `first` (from 0), and moves the later blocks.
function Page:splice(block, first, count, lines)
  vim.bo[self.buffer].modifiable = true
  api.nvim_buf_set_lines(self.buffer, first, first + count, true, lines)
  vim.bo[self.buffer].modifiable = false

  local growth = #lines - count
  block.count = block.count + growth
  for index = block.index + 1, #self.blocks do
    self.blocks[index].first = self.blocks[index].first + growth
  end
end

--- Adds a block at the end. `fold` is "open", "closed", or nil for no fold.
function Page:add(text, fold)
  local block = { index = #self.blocks + 1, first = api.nvim_buf_line_count(self.buffer) - 1, count = 0 }
  table.insert(self.blocks, block)
  self:rewrite(block, text, fold)
  return block
end

--- Without a text the block vanishes. An open fold that a person has closed stays closed.
function Page:rewrite(block, text, fold)
  local windows, states = vim.fn.win_findbuf(self.buffer), {}
  for _, window in ipairs((block.fold or fold) and windows or {}) do
    api.nvim_win_call(window, function()
      local is_closed = block.fold == "open" and vim.fn.foldclosed(block.first + 1) == block.first + 1
      states[window] = fold and is_closed and "closed" or fold
    end)
  end
  local lines = text and vim.split(text:gsub("\r\n", "\n") .. "\n", "\n", { plain = true }) or {}
  self:following(function()
    -- Replacing a fold's lines would keep the fold, and deleting them ends it.
    if block.fold then
      self:splice(block, block.first, block.count, {})
    end
    block.fold = fold
    self:splice(block, block.first, block.count, lines)
    for window, state in pairs(states) do
      api.nvim_win_call(window, function()
        make_fold(block, state)
      end)
    end
  end)
end

--- Adds to the last line of a block that is no fold.
function Page:append(block, text)
  local line = block.first + block.count - 2
  local start = api.nvim_buf_get_lines(self.buffer, line, line + 1, true)[1]
  self:following(function()
    self:splice(block, line, 1, vim.split(start .. text, "\n", { plain = true }))
  end)
end

return Page
