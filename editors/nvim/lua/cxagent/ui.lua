-- `vim.ui`, for coroutines. Each function gives nil if the person backs out.

local rpc = require("cxagent.rpc")

local M = {}

function M.input(prompt)
  return rpc.await(function(done)
    vim.ui.input({ prompt = prompt .. " " }, done)
  end)
end

--- Gives the item and its index.
function M.select(prompt, items, format)
  -- Neovim's own list freezes the screen, which must first show what led to the choice.
  vim.cmd("redraw")
  return rpc.await(function(done)
    vim.ui.select(items, { prompt = prompt, format_item = format }, done)
  end)
end

return M
