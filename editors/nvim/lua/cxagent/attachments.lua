-- What goes along with a prompt: lines of a buffer, and the files that it names with `@`.

local buffers = require("cxagent.buffers")

local api = vim.api

local M = {}

--- Without a range, all of the buffer.
function M.of_lines(buffer, first, last)
  first, last = first or 1, last or api.nvim_buf_line_count(buffer)
  return {
    type = "text",
    text = table.concat(api.nvim_buf_get_lines(buffer, first - 1, last, false), "\n"),
    path = buffers.path(buffer),
    startLine = first,
    endLine = last,
    unsaved = vim.bo[buffer].buftype == "" and vim.bo[buffer].modified,
  }
end

--- How a prompt names a file, or some of its lines.
function M.mention(path, first, last)
  local name = path .. (first and (":%d-%d"):format(first, last) or "")
  return name:find("%s") and ('@"%s"'):format(name) or "@" .. name
end

local function of_mention(name, cwd)
  local file, first, last = name:match("^(.*):(%d+)%-(%d+)$")
  file = file or name
  local path = file:sub(1, 1) == "/" and file or cwd .. "/" .. file
  local buffer = buffers.find(path)
  first, last = tonumber(first), tonumber(last)
  if first and (first < 1 or last < first) then
    error({ message = ("@%s names no lines; they count from 1"):format(name) })
  elseif buffer and (first or vim.bo[buffer].modified) then
    return M.of_lines(buffer, first, last)
  elseif vim.fn.filereadable(path) == 0 then
    return nil
  elseif first then
    local lines = vim.list_slice(vim.fn.readfile(path, "", last), first, last)
    return { type = "text", text = table.concat(lines, "\n"), path = path, startLine = first, endLine = last }
  end
  return { type = "file", path = path }
end

--- A word after `@` that is no file stays text.
function M.of_mentions(prompt, cwd)
  local attached, seen = {}, {}
  for position in (" " .. prompt):gmatch("%s()@") do
    local name = prompt:match('^"([^"\n]+)"', position) or prompt:match("^%S+", position)
    if name and not seen[name] then
      seen[name] = true
      -- A sentence may end right after the name.
      attached[#attached + 1] = of_mention(name, cwd) or of_mention(name:gsub("[.,;:!?)]+$", ""), cwd)
    end
  end
  return attached
end

return M
