-- What a person does in Neovim, and what they must see. `nvim.rs` runs one scenario at a time.

local api = vim.api

local DEADLINE_MS = 50000

local notices = {}

local function text_of(buffer)
  return table.concat(api.nvim_buf_get_lines(buffer, 0, -1, true), "\n")
end

--- The text of the visible buffer whose name matches.
local function visible(pattern)
  for _, window in ipairs(api.nvim_list_wins()) do
    local buffer = api.nvim_win_get_buf(window)
    if api.nvim_buf_get_name(buffer):match(pattern) then
      return text_of(buffer)
    end
  end
  return ""
end

local function transcript()
  return visible("^cxagent://[^/]*$")
end

local function ask()
  return visible("^cxagent://ask/")
end

local function notified()
  return table.concat(notices, "\n")
end

local function expect(source, part)
  local function holds()
    return source():find(part, 1, true) ~= nil
  end
  assert(vim.wait(DEADLINE_MS, holds, 5), ("%q is missing from:\n%s"):format(part, source()))
end

local function equal(actual, expected)
  assert(actual == expected, ("expected:\n%s\nfound:\n%s"):format(expected, actual))
end

local function reach(stage)
  io.stdout:write(stage, "\n")
  io.stdout:flush()
end

local function press(key)
  vim.cmd("CxagentAnswer")
  expect(function()
    return api.nvim_buf_get_name(0)
  end, "cxagent://ask/")
  api.nvim_feedkeys(key, "x", false)
end

local function will_type(text)
  vim.ui.input = function(_, done)
    done(text)
  end
end

local scenarios = {}

function scenarios.prompts()
  vim.cmd("edit a.txt")
  will_type("Explain")
  vim.cmd("2,3Cxagent")
  expect(transcript, "Hé\nl")
  reach("streaming")
  expect(transcript, "lo.\n\n")
  equal(transcript(), ("> Explain\n> Attached: %s\n\nHé\nllo.\n\n"):format(api.nvim_buf_get_name(0)))

  vim.fn.setline(1, "ONE")
  vim.cmd("Cxagent Rewrite")
  expect(transcript, "Refused.")
  expect(transcript, "unsaved")
  local window = vim.fn.bufwinid("^cxagent://")
  equal(vim.fn.line(".", window), vim.fn.line("$", window))
  equal(text_of(0), "ONE\ntwo\nthree")
  equal(notified(), "")
end

function scenarios.buffers()
  vim.cmd("edit a.txt")
  vim.fn.setline(1, "in the buffer")
  vim.cmd("hide edit b.txt")
  vim.cmd("Cxagent Rewrite")
  expect(transcript, "First.")
  vim.cmd("Cxagent /again")
  expect(transcript, "Second.")
  expect(transcript, "allows every ask, sandbox off")
  equal(notified(), "")
end

function scenarios.asks()
  vim.cmd("edit a.txt")
  local file = api.nvim_get_current_buf()
  vim.cmd("Cxagent")
  expect(ask, "-old text\n+new")
  expect(transcript, "> From a terminal")
  equal(api.nvim_get_current_buf(), file)
  press("y")

  expect(ask, "b.txt")
  equal(text_of(file), "new")
  will_type("not that one")
  press("r")

  expect(ask, "c.txt")
  reach("third ask")
  expect(transcript, "Done.")
  equal(ask(), "")
  equal(notified(), "")
end

function scenarios.detours()
  vim.cmd("edit a.txt")
  local file = api.nvim_get_current_buf()
  local function content()
    return text_of(file)
  end
  vim.cmd("Cxagent Ask")
  expect(ask, "? Which port?")
  -- The second option, and then "(done)", which has moved to its place.
  vim.ui.select = function(choices, _, done)
    done(choices[2], 2)
  end
  will_type("")
  press("\r")
  expect(transcript, "Noted.\n\n")

  vim.cmd("Cxagent /fork other")
  expect(transcript, "is a fork")
  expect(transcript, "Noted.")
  vim.cmd("Cxagent Write")
  expect(content, "new")
  expect(transcript, "Written.\n\n")
  vim.cmd("Cxagent /undo")
  expect(content, "old text")
  equal(notified(), "")
end

function scenarios.plugin()
  vim.cmd("Cxagent /save a.txt")
  expect(ask, "a.txt")
  press("y")
  expect(transcript, "Saved a.txt")

  vim.cmd("Cxagent /save b.txt")
  expect(ask, "b.txt")
  vim.cmd("CxagentCancel")
  expect(transcript, "Cancelled.")
  equal(notified(), "")
end

function scenarios.reconnects()
  vim.cmd("Cxagent")
  expect(transcript, "So far")
  reach("attached")
  expect(transcript, "After the crash.\n\n")
  local gone = "_The daemon is gone. Waiting for it; a prompt starts it._\n\n"
  local first = "_From here on: allows every ask_\n\n> First\n\n"
  equal(transcript(), first .. gone .. "So far\n\n_Turn interrupted_\n\n> Second\n\nAfter the crash.\n\n")
  reach("caught up")

  expect(transcript, "After the crash.\n\n" .. gone)
  vim.cmd("Cxagent Third")
  expect(transcript, "After the stop.")
end

function scenarios.returns()
  vim.cmd("Cxagent Go on")
  expect(transcript, "In the editor.")
end

function scenarios.commands()
  vim.cmd("CxagentNew first")
  vim.cmd("Cxagent /help")
  expect(transcript, "/rename")
  vim.cmd("Cxagent /etc is no command")
  expect(transcript, "Hel")
  vim.cmd("CxagentCancel")
  expect(transcript, "Turn cancelled")
  vim.cmd("CxagentNew")
  vim.cmd("CxagentAttach first")
  vim.cmd("CxagentTrust")
  expect(notified, "is trusted")
  expect(transcript, "> /etc is no command")

  vim.cmd("CxagentAttach nowhere")
  expect(notified, "nowhere")
  vim.cmd("CxagentAnswer")
  expect(notified, "nothing waits")
  vim.cmd("1Cxagent /init")
  expect(notified, "leave out the range")
  vim.fn.setline(1, "caf\233")
  vim.cmd("Cxagent Read this")
  expect(notified, "not UTF-8")

  vim.cmd("checkhealth cxagent")
  expect(function()
    return text_of(0)
  end, "the default provider is test")
  local help = table.concat(vim.fn.readfile(vim.env.PLUGIN .. "/doc/cxagent.txt"), "\n")
  for _, name in ipairs(vim.fn.getcompletion("Cxagent", "command")) do
    assert(help:find("*:" .. name .. "*", 1, true), name .. " has no help")
  end
end

vim.notify = function(text)
  table.insert(notices, text)
end
vim.g.cxagent_command = { vim.env.CXAGENT }
vim.opt.runtimepath:append(vim.env.PLUGIN)
vim.cmd("runtime plugin/cxagent.lua")
local ok, failure = xpcall(scenarios[vim.env.SCENARIO], debug.traceback)
if not ok then
  io.stderr:write(failure, "\nnotices:\n", notified(), "\n")
end
vim.cmd(ok and "qall!" or "cquit!")
