-- What a session has changed: in the quickfix list, in diff mode, and taken back by hunk or by file.

local Comparison = require("cxagent.comparison")
local buffers = require("cxagent.buffers")
local text = require("cxagent.text")

local api = vim.api

local M = {}

local BEFORE = "cxagent://before"

--- The review that `:CxagentChanges` began, with its `session`, its `list` and whether it `is_of_turn`.
local review = {}

--- The file in diff mode, with its `session`, `path`, `buffer` of old text and `comparison`.
local compared

local function is_of_turn(session)
  return review.session == session and review.is_of_turn
end

local function changed_files(session, path)
  local turn = is_of_turn(session) and session.last_changing_turn or nil
  local files, offset = {}, nil
  repeat
    local page = session:call("session/changes", { turnId = turn, path = path, offset = offset })
    vim.list_extend(files, page.files)
    offset = page.nextOffset
  until not offset
  return files
end

local function scope_name(session)
  return is_of_turn(session) and "the last turn" or "this session"
end

local function changed_file(session, path)
  local file = changed_files(session, path)[1]
  if not file or file.path ~= path then
    error({ message = ("%s has not changed %s"):format(scope_name(session), vim.fn.fnamemodify(path, ":~:.")) })
  end
  return file
end

local function require_texts(file)
  if not file.before and not file.after then
    error({ message = "this file can't be shown, since " .. (file.caveat or "it is not text") })
  end
end

--- Gives each run of changed lines in a diff, as its line in the new text and its first new line, or else old one.
local function runs_of(diff)
  local runs, number, run = {}, nil, nil
  for _, line in ipairs(vim.split(diff, "\r?\n")) do
    local start, sign = line:match("^@@ %S+ %+(%d+)"), line:sub(1, 1)
    if start then
      number, run = tonumber(start), nil
    elseif number and sign == " " then
      number, run = number + 1, nil
    elseif number and (sign == "+" or sign == "-") then
      if not run then
        run = { lnum = math.max(number, 1), text = line }
        table.insert(runs, run)
      elseif sign == "+" and vim.startswith(run.text, "-") then
        run.text = line
      end
      number = number + (sign == "+" and 1 or 0)
    end
  end
  return runs
end

local function add_items(items, file)
  local remark = file.caveat or file.conflict and "changed since" or file.uncertain and "may be someone else's"
  local runs = file.status == "modified" and runs_of(file.diff) or {}
  runs[1] = runs[1] or { lnum = 1, text = ("%s, +%d -%d"):format(file.status, file.linesAdded, file.linesRemoved) }
  for _, run in ipairs(runs) do
    local words = run.text .. (remark and " (" .. remark .. ")" or "")
    table.insert(items, { filename = file.path, lnum = run.lnum, text = words })
  end
end

local function quickfix_items(session)
  local items = {}
  for _, file in ipairs(changed_files(session)) do
    add_items(items, file)
  end
  return items
end

function M.list(session, scope)
  if not vim.tbl_contains({ "", "session", "turn" }, scope) then
    error({ message = "give turn or session, not " .. scope })
  end
  review = { session = session, is_of_turn = scope == "turn" }
  local items = quickfix_items(session)
  if #items == 0 then
    return vim.notify(("cxagent: %s has changed nothing"):format(scope_name(session)))
  end
  vim.fn.setqflist({}, " ", { title = "Changes of " .. scope_name(session), items = items })
  review.list = vim.fn.getqflist({ id = 0 }).id
  vim.cmd("botright copen")
  M.refresh(session)
end

--- Brings the list and the diff up to date, and opens neither.
function M.refresh(session)
  local list = review.session == session and review.list
  if list then
    local items = quickfix_items(session)
    local index = math.min(vim.fn.getqflist({ id = list, idx = 0 }).idx, #items)
    vim.fn.setqflist({}, "r", { id = list, items = items, idx = index > 0 and index or nil })
  end
  local shown = compared
  if shown and shown.session == session and api.nvim_buf_is_loaded(shown.buffer) then
    local file = changed_files(session, shown.path)[1]
    if file and api.nvim_buf_is_loaded(shown.buffer) then
      Comparison.fill(shown.buffer, file.before or "")
    elseif not file then
      shown.comparison:close()
    end
  end
end

--- Says what the cursor is on: a file's real `path`, its `side`, and the lines `first` to `last`.
--- It must be called before any request, as the person may move on.
function M.place(given)
  local place = { side = "after", first = given.line1, last = given.line2 }
  local buffer = api.nvim_get_current_buf()
  local item = vim.bo.buftype == "quickfix" and vim.fn.getqflist()[vim.fn.line(".")]
  if given.args ~= "" then
    -- Neovim has expanded `%` and `~` already, and has left the backslash before a space.
    place.path = given.args:gsub("\\(.)", "%1")
  elseif item then
    place.path, place.first, place.last = api.nvim_buf_get_name(item.bufnr), item.lnum, item.lnum
    place.is_listed = true
  elseif compared and buffer == compared.buffer then
    place.path, place.side = compared.path, "before"
  else
    place.path = buffers.path(buffer) or error({ message = "go to a changed file; :CxagentChanges lists them" })
  end
  place.path = buffers.real(place.path)
  return place
end

function M.compare(session, place)
  local file = changed_file(session, place.path)
  require_texts(file)
  if compared then
    compared.comparison:close()
  end
  local old = Comparison.scratch(BEFORE .. file.path, file.before or "", false)
  local label = ("%s before %s"):format(vim.fn.fnamemodify(file.path, ":~:."), scope_name(session))
  local present = buffers.find(file.path) or vim.fn.bufadd(file.path)
  local comparison = Comparison.open(file.path, { buffer = old, label = label }, { buffer = present })
  compared = { session = session, path = file.path, buffer = old, comparison = comparison }
  if place.is_listed then
    vim.fn.cursor(place.first, 1)
  end
end

local function require_saved(path)
  local buffer = buffers.find(path)
  if buffer and vim.bo[buffer].modified then
    error({ message = "this file has unsaved changes; undo them first" })
  end
  return buffer
end

function M.take_back_file(session, place)
  changed_file(session, place.path)
  require_saved(place.path)
  local turn = is_of_turn(session) and session.last_changing_turn or session.first_turn
  local rewound = session:call("session/rewind", { turnId = turn, paths = { place.path } })
  if #rewound.conflicts > 0 then
    error({ message = "the file stays as it is, since someone else has changed it too" })
  end
end

function M.take_back_hunk(session, place)
  local file = changed_file(session, place.path)
  require_texts(file)
  if not (file.before and file.after) or file.caveat then
    error({ message = "this file can only be taken back whole, with :CxagentRevert!" })
  end
  buffers.reload()
  local buffer = require_saved(place.path)
  -- The cursor's line means something only in the text that the session left.
  if buffer and not vim.deep_equal(api.nvim_buf_get_lines(buffer, 0, -1, true), (text.split(file.after))) then
    error({ message = "the file stays as it is, since someone else has changed it too" })
  end
  local content = text.take_back(file.before, file.after, place.side, place.first, place.last)
  if content == file.after then
    error({ message = "no change is at the cursor; in diff mode, ]c goes to the next" })
  end
  session:call("session/revert", { path = file.path, expected = file.after, content = content })
end

return M
