-- The prompt buffer. It keeps its draft while it is hidden, and when the session changes.

local attachments = require("cxagent.attachments")
local rpc = require("cxagent.rpc")

local api = vim.api

local Composer = {}
Composer.__index = Composer

local HEIGHT = 6
local HINT = "CTRL-S sends · Tab completes @file and /command"

--- `owner.send(text, steers)` sends a prompt or raises an error, and `owner.session()` gives the session.
function Composer.new(owner)
  return setmetatable({ owner = owner, history = {} }, Composer)
end

function Composer:draft()
  return table.concat(api.nvim_buf_get_lines(self:buffer(), 0, -1, true), "\n")
end

function Composer:set_draft(text)
  api.nvim_buf_set_lines(self:buffer(), 0, -1, true, vim.split(text, "\n", { plain = true }))
end

--- Puts a text back in front of what has been typed since.
function Composer:give_back(text)
  local draft = self:draft()
  self:set_draft(draft == "" and text or text .. "\n" .. draft)
end

function Composer:add(text)
  local draft = self:draft()
  self:set_draft(draft .. (draft:match("%S$") and " " or "") .. text)
end

function Composer:send(steers)
  local text = self:draft()
  if vim.trim(text) == "" then
    return
  end
  self:set_draft("")
  self.recalled = nil
  local ok, failure = pcall(self.owner.send, vim.trim(text), steers)
  if not ok then
    self:give_back(text)
    error(failure, 0)
  end
  table.insert(self.history, text)
end

--- Steps through the prompts that were sent from here. The draft comes after the newest.
function Composer:recall(step)
  local index = (self.recalled or #self.history + 1) + step
  if index >= 1 and index <= #self.history + 1 then
    if not self.recalled then
      self.kept_draft = self:draft()
    end
    self.recalled = index <= #self.history and index or nil
    self:set_draft(self.history[index] or self.kept_draft)
  end
end

--- The `@file` or `/command` that ends at the cursor, if there is one.
local function word_at_cursor()
  local typed = api.nvim_get_current_line():sub(1, vim.fn.col(".") - 1)
  return (" " .. typed):match("%s(@%S*)$") or vim.fn.line(".") == 1 and typed:match("^/%S*$") or nil
end

local function candidates(session, word)
  local items = {}
  if word:sub(1, 1) == "@" then
    local params = { path = session.described.cwd, query = word:sub(2) }
    for _, file in ipairs(session:call_daemon("folder/files", params).files) do
      table.insert(items, { word = attachments.mention(file) })
    end
  else
    for _, command in ipairs(session:call("command/list").commands) do
      if vim.startswith("/" .. command.name, word) then
        table.insert(items, { word = "/" .. command.name, menu = command.description })
      end
    end
  end
  return items
end

--- An 'omnifunc' would have to block the editor until the daemon answers.
function Composer:complete()
  local word = word_at_cursor()
  if not word then
    return api.nvim_feedkeys("\t", "in", false)
  end
  local items = candidates(self.owner.session(), word)
  local is_still_there = api.nvim_get_current_buf() == self.number and word_at_cursor() == word
  if is_still_there and api.nvim_get_mode().mode:sub(1, 1) == "i" then
    vim.fn.complete(vim.fn.col(".") - #word, items)
  end
end

function Composer:map_keys()
  local function map(modes, key, method, argument)
    vim.keymap.set(modes, key, function()
      rpc.async(method, self, argument)
    end, { buffer = self.number })
  end
  map("n", "<CR>", self.send, false)
  map({ "n", "i" }, "<C-s>", self.send, false)
  map("n", "g<CR>", self.send, true)
  map("n", "<C-p>", self.recall, -1)
  map("n", "<C-n>", self.recall, 1)
  map("i", "<Plug>(cxagent-complete)", self.complete)
  vim.keymap.set("i", "<Tab>", function()
    -- This may run before the keys ahead of it are in the buffer, so it can't look at the text.
    return vim.fn.pumvisible() == 1 and "<C-n>" or "<Plug>(cxagent-complete)"
  end, { buffer = self.number, expr = true })
end

function Composer:buffer()
  if not (self.number and api.nvim_buf_is_loaded(self.number)) then
    if self.number and api.nvim_buf_is_valid(self.number) then
      api.nvim_buf_delete(self.number, { force = true })
    end
    self.number = api.nvim_create_buf(false, true)
    api.nvim_buf_set_name(self.number, "cxagent://prompt/draft")
    self:map_keys()
    vim.bo[self.number].filetype = "cxagent-prompt"
    vim.bo[self.number].syntax = "markdown"
  end
  return self.number
end

--- Goes to the end of the draft, in a window below the transcript's.
function Composer:focus(transcript_buffer)
  if vim.fn.win_gotoid(vim.fn.bufwinid(self:buffer())) == 0 then
    vim.fn.win_gotoid(vim.fn.bufwinid(transcript_buffer))
    vim.cmd("belowright split | buffer " .. self:buffer())
    vim.cmd("setlocal wrap linebreak nonumber norelativenumber nofoldenable winfixheight | resize " .. HEIGHT)
    vim.opt_local.statusline = HINT
  end
  vim.cmd("normal! G")
  vim.cmd("startinsert!")
end

return Composer
