-- Runs the one scenario that `$SCENARIO` names.

package.path = vim.env.SCENARIOS .. "/?.lua;" .. package.path
local scenarios = vim.tbl_extend("error", require("basics"), require("review"), require("turns"))

vim.g.cxagent_command = { vim.env.CXAGENT }
vim.opt.runtimepath:append(vim.env.PLUGIN)
vim.cmd("runtime plugin/cxagent.lua")
local ok, failure = xpcall(scenarios[vim.env.SCENARIO], debug.traceback)
if not ok then
  io.stderr:write(failure, "\nnotices:\n", require("person").notified(), "\n")
end
vim.cmd(ok and "qall!" or "cquit!")
