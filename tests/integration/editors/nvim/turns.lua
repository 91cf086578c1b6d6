-- The scenarios of `nvim_turns.rs`.

local person = require("person")

local api = vim.api
local ask = person.ask
local equal = person.equal
local expect = person.expect
local expect_notice = person.expect_notice
local notified = person.notified
local press = person.press
local reach = person.reach
local status = person.status
local text_of = person.text_of
local transcript = person.transcript
local visible = person.visible
local will_pick = person.will_pick
local will_type = person.will_type

local scenarios = {}

local function keys(typed)
  api.nvim_feedkeys(api.nvim_replace_termcodes(typed, true, false, true), "x", false)
end

--- Stays in Insert mode until the text shows, or for too long.
local function type_until(typed, source, part)
  local deadline = os.time() + 20
  local timer = vim.fn.timer_start(5, function(id)
    if source():find(part, 1, true) or os.time() > deadline then
      vim.fn.timer_stop(id)
      api.nvim_input("<Esc>")
    end
  end, { ["repeat"] = -1 })
  api.nvim_feedkeys(api.nvim_replace_termcodes(typed, true, false, true), "x!", false)
  vim.fn.timer_stop(timer)
  expect(source, part)
end

--- The transcript as it looks, where a closed fold is its first line and `…`.
local function folded()
  local rows = {}
  api.nvim_win_call(vim.fn.bufwinid("^cxagent://[^/]*$"), function()
    for number, line in ipairs(api.nvim_buf_get_lines(0, 0, -1, true)) do
      local start = vim.fn.foldclosed(number)
      rows[#rows + 1] = start == -1 and line or start == number and line .. "…" or nil
    end
  end)
  return table.concat(rows, "\n")
end

function scenarios.composes()
  local function draft()
    return visible("^cxagent://prompt/")
  end
  vim.cmd("edit a\\ b.txt")
  vim.cmd("2,3CxagentPrompt")
  expect(draft, '@"a b.txt:2-3" ')
  -- The command's `:startinsert` has yet to take effect.
  keys("<Esc>")
  type_until("<C-\\><C-n>oCompare with @nts<Tab>", draft, "@notes.md")
  keys("A, not @nobody.<Esc><CR>")
  expect(transcript, "Read.")
  equal(draft(), "")
  keys("<C-p>")
  expect(draft, "Compare with")
  keys("<C-n>")
  equal(draft(), "")
  equal(notified(), "")

  vim.fn.setline(1, "caf\233")
  keys("<CR>")
  expect_notice("not UTF-8")
  equal(draft(), "caf\233")
end

function scenarios.folds()
  local announced = ""
  api.nvim_create_autocmd("User", {
    pattern = "CxagentStatus",
    callback = function()
      announced = status()
    end,
  })
  equal(status(), "")
  vim.cmd("Cxagent Build")
  expect(transcript, "> Build")
  expect(folded, "\n29\n30\n```")
  expect(status, "running")
  expect(folded, "◌ Reasoning…\n\n")
  expect(folded, "☐ Todos 1/2\n- [x] Look\n- [ ] Build\n")
  assert(not transcript():find("\n2\n"), transcript())

  vim.fn.writefile({}, "go")
  expect(folded, "done…\n\nBuilt.")
  expect(transcript, "```\n1\n2\n")
  expect(transcript, "Let me\nthink.")
  expect(function()
    return announced
  end, "idle · allows every ask · todos 1/2")

  api.nvim_win_call(vim.fn.bufwinid("^cxagent://"), function()
    equal(vim.fn.foldlevel(vim.fn.search("^● Run", "n")), 1)
  end)
  local before = folded()
  vim.cmd("only | Cxagent")
  expect(transcript, "Built.")
  equal(folded(), before)
  equal(notified(), "")
end

function scenarios.diagnoses()
  local namespace = api.nvim_create_namespace("test")
  vim.cmd("edit a.txt")
  vim.diagnostic.set(namespace, 0, {
    { lnum = 0, col = 0, severity = 2, message = "odd" },
    { lnum = 0, col = 0, severity = 4, message = "a hint" },
    { lnum = 1, col = 0, severity = 1, message = "bad\nword", source = "lint" },
  })
  vim.cmd("hide edit .env")
  vim.fn.setline(1, "KEY=hunter2")
  vim.diagnostic.set(namespace, 0, { { lnum = 0, col = 0, severity = 1, message = "weak: hunter2" } })
  vim.cmd("Cxagent Look")
  expect(transcript, "Not sent along, since it may hold secrets")
  expect(transcript, "Seen.")
  vim.cmd("hide edit a.txt | 2CxagentFix")
  expect(transcript, "Fixed.")
  equal(notified(), "")
end

function scenarios.protects()
  vim.cmd("edit a.txt")
  local file = api.nvim_get_current_buf()
  vim.fn.setline(1, "in the buffer")
  vim.cmd("CxagentChanges")
  expect_notice("has changed nothing")
  reach("modified")
  expect(transcript, "First.")
  vim.cmd("write | CxagentChanges")
  expect_notice("has changed nothing")
  reach("saved")
  expect(function()
    return text_of(file)
  end, "new")
end

function scenarios.plans()
  will_pick("other")
  vim.cmd("CxagentModel")
  expect(status, "other")
  -- The scripted server has no list of models.
  expect_notice("/models answered 404")
  vim.cmd("CxagentEffort low")
  will_pick("plan")
  vim.cmd("CxagentMode")
  expect(status, "plan")
  vim.cmd("Cxagent /until echo checked")
  vim.cmd("Cxagent Plan it")
  expect(ask, "1. Wave.")
  expect(status, "asking")
  will_type("Use words")
  press("r")
  expect(ask, "1. Greet.")
  will_pick("always-ask")
  press("m")
  expect(transcript, "● Check echo checked\n```\nchecked\n```\n\n_The check passed_")
  expect(status, "idle · always-ask")

  vim.cmd("Cxagent Once more")
  expect(status, "parked")
  expect(transcript, "> Once more\n\n_Parked: ")
  vim.cmd("CxagentCancel")
  expect(status, "cancelled")
  equal(notified(), "")
end

return scenarios
