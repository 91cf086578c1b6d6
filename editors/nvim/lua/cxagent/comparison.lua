-- Two buffers in diff mode, in a tab of their own.

local text = require("cxagent.text")

local api = vim.api

local Comparison = {}
Comparison.__index = Comparison

function Comparison.fill(buffer, content)
  local was_modifiable = vim.bo[buffer].modifiable
  vim.bo[buffer].modifiable = true
  api.nvim_buf_set_lines(buffer, 0, -1, true, (text.split(content)))
  vim.bo[buffer].modifiable = was_modifiable
end

--- A buffer with a version of a file. It is no file's, so nothing can save it by accident.
function Comparison.scratch(name, content, is_modifiable)
  local buffer = api.nvim_create_buf(false, true)
  api.nvim_buf_set_name(buffer, name)
  vim.bo[buffer].bufhidden = "wipe"
  vim.bo[buffer].modeline = false
  vim.bo[buffer].modifiable = is_modifiable
  -- Undo must not take the text itself away.
  local levels = vim.bo[buffer].undolevels
  vim.bo[buffer].undolevels = -1
  Comparison.fill(buffer, content)
  vim.bo[buffer].undolevels = levels
  return buffer
end

--- Gives a scratch buffer the colours of a file. A file type would also start its language server.
local function colour_like(path)
  if vim.bo.buftype == "" or vim.bo.syntax ~= "" then
    return
  end
  local ignored = vim.o.eventignore
  vim.o.eventignore = "FileType"
  pcall(vim.cmd, "silent doautocmd <nomodeline> filetypedetect BufRead " .. vim.fn.fnameescape(path))
  local filetype = vim.bo.filetype
  vim.bo.filetype = ""
  vim.o.eventignore = ignored
  vim.bo.syntax = filetype
end

--- Each side has a `buffer` and a `label`. The cursor goes to the first change on the right.
function Comparison.open(path, left, right)
  local self = setmetatable({ buffers = { left.buffer, right.buffer } }, Comparison)
  self.origin = api.nvim_get_current_win()
  local function set_up(side)
    colour_like(path)
    vim.cmd("diffthis")
    if side.label then
      vim.opt_local.statusline = side.label:gsub("%%", "%%%%")
    end
    return api.nvim_get_current_win()
  end
  vim.cmd("tab sbuffer " .. left.buffer)
  self.tab = api.nvim_get_current_tabpage()
  self.left = set_up(left)
  -- With some values of 'switchbuf', `:sbuffer` would go to a window that has the file already.
  vim.cmd("rightbelow vsplit | diffoff | buffer " .. right.buffer)
  self.right = set_up(right)
  vim.cmd("normal! gg")
  if vim.fn.diff_hlID(1, 1) == 0 then
    vim.cmd("silent! normal! ]c")
  end
  return self
end

--- It takes the cursor along only if that is in the tab.
function Comparison:close()
  local was_here = vim.tbl_contains({ self.left, self.right }, api.nvim_get_current_win())
  local windows = { self.right, self.left }
  -- A command may have shown the transcript in the tab, which alone would keep that open.
  for _, window in ipairs(api.nvim_tabpage_is_valid(self.tab) and api.nvim_tabpage_list_wins(self.tab) or {}) do
    if api.nvim_buf_get_name(api.nvim_win_get_buf(window)):match("^cxagent://[^/]*$") then
      table.insert(windows, 1, window)
    end
  end
  for _, window in ipairs(windows) do
    if api.nvim_win_is_valid(window) then
      api.nvim_win_call(window, function()
        vim.cmd("diffoff")
      end)
      -- The last window stays, and so does one with unsaved changes that can't be hidden.
      pcall(api.nvim_win_close, window, false)
    end
  end
  for _, buffer in ipairs(self.buffers) do
    if api.nvim_buf_is_valid(buffer) and vim.bo[buffer].buftype == "nofile" then
      api.nvim_buf_delete(buffer, { force = true })
    end
  end
  if was_here and api.nvim_win_is_valid(self.origin) then
    api.nvim_set_current_win(self.origin)
  end
end

return Comparison
