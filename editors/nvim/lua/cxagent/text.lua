-- A file's exact text as a buffer's lines and back, and its hunks.

local M = {}

local BOM = "\239\187\191"

--- Gives the lines, and the form in which `join` makes the same text of them.
function M.split(text)
  local form = { start = vim.startswith(text, BOM) and BOM or "" }
  text = text:sub(#form.start + 1)
  local is_dos = text:find("\r\n", 1, true) and not text:gsub("\r\n", ""):find("\n", 1, true)
  form.newline = is_dos and "\r\n" or "\n"
  local lines = vim.split(text, form.newline, { plain = true })
  form.finish = ""
  if #lines > 1 and lines[#lines] == "" then
    form.finish = form.newline
    table.remove(lines)
  end
  return lines, form
end

function M.join(lines, form)
  return form.start .. table.concat(lines, form.newline) .. form.finish
end

local function with_endings(text)
  local lines = {}
  for line in text:gmatch("[^\n]*\n?") do
    lines[#lines + 1] = line ~= "" and line or nil
  end
  return lines
end

--- A hunk without lines on a side lies between the line `start` and the next.
local function touches(start, count, first, last)
  return first <= (count == 0 and start + 1 or start + count - 1) and last >= start
end

--- Gives `after` without the hunks that touch these lines of the side "before" or "after".
function M.take_back(before, after, side, first, last)
  local old, new = with_endings(before), with_endings(after)
  local kept, next_line = {}, 1
  for _, hunk in ipairs(vim.diff(before, after, { result_type = "indices" })) do
    local old_start, old_count, new_start, new_count = unpack(hunk)
    local is_meant
    if side == "before" then
      is_meant = touches(old_start, old_count, first, last)
    else
      is_meant = touches(new_start, new_count, first, last)
    end
    if is_meant then
      local at = new_count == 0 and new_start + 1 or new_start
      vim.list_extend(kept, new, next_line, at - 1)
      vim.list_extend(kept, old, old_start, old_start + old_count - 1)
      next_line = at + new_count
    end
  end
  return table.concat(vim.list_extend(kept, new, next_line, #new))
end

return M
