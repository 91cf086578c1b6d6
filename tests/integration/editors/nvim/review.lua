-- The scenarios of `nvim_review.rs`.

local person = require("person")

local api = vim.api
local ask = person.ask
local buffer_name = person.buffer_name
local equal = person.equal
local expect = person.expect
local expect_notice = person.expect_notice
local notified = person.notified
local press = person.press
local reach = person.reach
local text_of = person.text_of
local transcript = person.transcript
local visible = person.visible
local will_pick = person.will_pick

local scenarios = {}

local function quickfix()
  local rows = vim.tbl_map(function(item)
    return ("%s:%d %s"):format(vim.fn.fnamemodify(vim.fn.bufname(item.bufnr), ":t"), item.lnum, item.text)
  end, vim.fn.getqflist())
  return "[" .. table.concat(rows, ", ") .. "]"
end

local function tabs()
  return tostring(vim.fn.tabpagenr("$"))
end

local function compare()
  press("e")
  expect(buffer_name, "cxagent://proposed/")
  assert(vim.wo.diff)
end

function scenarios.amends()
  vim.cmd("Cxagent Edit")
  expect(ask, "+2")
  equal(tabs(), "1")
  compare()
  vim.cmd("tabclose")
  compare()
  equal(visible("^cxagent://present/"), "one\ntwo")
  equal(text_of(0), "one\n2")
  vim.fn.setline(2, "mine")
  vim.cmd("CxagentAccept")
  expect(ask, "b.txt")
  equal(tabs(), "1")
  expect(transcript, "allow with changes")
  equal(notified(), "")

  compare()
  vim.fn.setline(1, "too late")
  reach("typed")
  expect_notice("your version was not written")
  expect(tabs, "1")
  equal(vim.fn.getreg('"'), "too late\n")
end

function scenarios.reviews()
  vim.cmd("CxagentChanges turn")
  expect(quickfix, "[gone.txt:1 removed, +0 -1]")
  vim.cmd("CxagentChanges")
  expect(quickfix, "[a.txt:1 +ONE, a.txt:4 +FOUR, gone.txt:1 removed, +0 -1]")
  vim.cmd("3 | CxagentRevert!")
  expect(quickfix, "[a.txt:1 +ONE, a.txt:4 +FOUR]")

  vim.cmd("1 | CxagentDiff")
  expect(buffer_name, "a.txt")
  local file = api.nvim_get_current_buf()
  local function content()
    return text_of(file)
  end
  assert(vim.wo.diff)
  equal(visible("^cxagent://before/"), "one\ntwo\nthree\nfour")
  vim.cmd("2CxagentRevert")
  expect_notice("no change is at the cursor")
  vim.fn.setline(2, "typed")
  vim.cmd("1CxagentRevert")
  expect_notice("unsaved changes")
  vim.cmd("edit!")

  vim.cmd("4CxagentRevert")
  expect(content, "ONE\ntwo\nthree\nfour")
  expect(quickfix, "[a.txt:1 +ONE]")
  vim.cmd("CxagentRedo")
  expect(content, "FOUR")
  vim.cmd("wincmd h | 1,4CxagentRevert")
  expect(content, "one\ntwo\nthree\nfour")
  expect(quickfix, "[]")
  expect(tabs, "1")
  equal(notified(), "")
end

function scenarios.hunks()
  local text = require("cxagent.text")
  math.randomseed(1)
  local function random_text()
    local pieces = {}
    for index = 1, math.random(0, 8) do
      pieces[index] = ({ "a\n", "b\n", "c\r\n", "\n", "d" })[math.random(5)]
    end
    return table.concat(pieces)
  end
  for _ = 1, 2000 do
    local before, after = random_text(), random_text()
    equal(text.join(text.split(after)), after)
    equal(text.take_back(before, after, "after", 1, #text.split(after)), before)
    equal(text.take_back(before, after, "before", 1, #text.split(before)), before)
  end
  equal(text.take_back("a\nb\nc\nd\n", "a\nc\nd\ne\n", "after", 2, 2), "a\nb\nc\nd\ne\n")
  equal(text.take_back("a\nb\nc\nd\n", "a\nc\nd\ne\n", "after", 4, 4), "a\nc\nd\n")
end

function scenarios.merges()
  vim.cmd("CxagentNew! work")
  vim.cmd("CxagentMode accept-edits")
  vim.cmd("Cxagent Write it")
  expect(transcript, "Changed a.txt")
  vim.cmd("CxagentUndo")
  expect(transcript, "1 removed")
  vim.cmd("CxagentPrompt")
  expect(buffer_name, "cxagent://prompt/")
  equal(text_of(0), "Write it")
  vim.cmd("CxagentRedo")
  expect(transcript, "Redone")

  vim.cmd("CxagentNew")
  vim.cmd("Cxagent /rename other")
  expect(transcript, "/rename other")
  will_pick("on cxagent/work")
  vim.cmd("CxagentAttach")
  expect(transcript, "> Write it")
  vim.cmd("CxagentMerge")
  expect(transcript, "/merge\n")
  equal(notified(), "")
end

return scenarios
