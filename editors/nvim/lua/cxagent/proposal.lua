-- The edit of an open ask beside the file's present text. A person can change it before allowing it.

local Comparison = require("cxagent.comparison")
local text = require("cxagent.text")

local api = vim.api

local Proposal = {}
Proposal.__index = Proposal

--- `ask` is the result of `ask/get`.
function Proposal.open(ask)
  local path = ask.paths[1]
  local name = vim.fn.fnamemodify(path, ":~:.")
  local before = type(ask.before) == "string" and ask.before or ""
  local old = Comparison.scratch("cxagent://present" .. path, before, false)
  local new = Comparison.scratch("cxagent://proposed" .. path, ask.after, true)
  local comparison = Comparison.open(
    path,
    { buffer = old, label = name .. " now" },
    { buffer = new, label = ":CxagentAccept writes this side" }
  )
  return setmetatable({ ask_id = ask.askId, after = ask.after, buffer = new, comparison = comparison }, Proposal)
end

function Proposal:is_open()
  return api.nvim_buf_is_loaded(self.buffer)
end

--- Returns whether it still has a window.
function Proposal:focus()
  local window = self:is_open() and vim.fn.win_findbuf(self.buffer)[1]
  return window and vim.fn.win_gotoid(window) == 1
end

--- The whole text with the file's own line endings, if the person has changed it.
function Proposal:amended()
  if self:is_open() then
    local _, form = text.split(self.after)
    local content = text.join(api.nvim_buf_get_lines(self.buffer, 0, -1, true), form)
    return content ~= self.after and content or nil
  end
end

--- Keeps what the person has typed when the ask ends without it.
function Proposal:rescue()
  if self:amended() then
    vim.fn.setreg('"', vim.fn.getbufline(self.buffer, 1, "$"), "l")
    vim.notify("cxagent: your version was not written; p puts it", vim.log.levels.WARN)
  end
end

function Proposal:close()
  self.comparison:close()
end

return Proposal
