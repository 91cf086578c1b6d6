-- What a person can do and see in Neovim.

local api = vim.api

local DEADLINE_MS = 50000

local notices = {}

vim.notify = function(text)
  table.insert(notices, text)
end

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

--- Picks the first choice whose text has this part.
local function will_pick(part)
  vim.ui.select = function(choices, options, done)
    for index, choice in ipairs(choices) do
      if (options.format_item or tostring)(choice):find(part, 1, true) then
        return done(choice, index)
      end
    end
    error(part .. " is not among " .. vim.inspect(choices))
  end
end

local function buffer_name()
  return api.nvim_buf_get_name(0)
end

local function status()
  return require("cxagent").status()
end

--- Waits for a notice, and forgets all so far.
local function expect_notice(part)
  expect(notified, part)
  notices = {}
end

return {
  ask = ask,
  buffer_name = buffer_name,
  equal = equal,
  expect = expect,
  expect_notice = expect_notice,
  notified = notified,
  press = press,
  reach = reach,
  status = status,
  text_of = text_of,
  transcript = transcript,
  visible = visible,
  will_pick = will_pick,
  will_type = will_type,
}
