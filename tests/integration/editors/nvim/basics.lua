-- The scenarios of `nvim.rs`.

local person = require("person")

local api = vim.api
local ask = person.ask
local equal = person.equal
local expect = person.expect
local notified = person.notified
local press = person.press
local reach = person.reach
local status = person.status
local text_of = person.text_of
local transcript = person.transcript
local will_type = person.will_type

local scenarios = {}

function scenarios.prompts()
  vim.cmd("edit a.txt")
  will_type("Explain")
  vim.cmd("2,3Cxagent")
  expect(transcript, "Hé\nl")
  reach("streaming")
  expect(transcript, "lo.\n\n")
  expect(status, "idle")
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
  expect(status, "idle")
  local gone = "_The daemon is gone. Waiting for it; a prompt starts it._\n\n"
  local first = "_From here on: allows every ask_\n\n> First\n\n"
  equal(transcript(), first .. "So far\n\n" .. gone .. "_Turn interrupted_\n\n> Second\n\nAfter the crash.\n\n")
  reach("caught up")

  expect(transcript, "After the crash.\n\n" .. gone)
  vim.cmd("Cxagent Third")
  expect(transcript, "After the stop.")
end

function scenarios.restarts()
  -- The editor is blocked meanwhile, so what follows is sent on the old connection.
  local function restart()
    local said = vim.fn.system({ vim.env.CXAGENT, "daemon", "restart" })
    assert(vim.v.shell_error == 0, said)
  end
  vim.cmd("Cxagent First")
  expect(transcript, "Hel")
  restart()
  expect(ask, "a.txt")
  restart()
  press("y")
  expect(transcript, "Written.")
  restart()
  vim.cmd("Cxagent Second")
  expect(transcript, "> Second\n\nAgain.")
  restart()
  vim.cmd("Cxagent /save b.txt")
  vim.cmd("CxagentCancel")
  expect(transcript, "Cancelled.")

  expect(transcript, "> First\n\n_Trying again: the daemon was restarted_\n\n? ")
  assert(not transcript():find("is gone"), transcript())
  equal(notified(), "")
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

return scenarios
