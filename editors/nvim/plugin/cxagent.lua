-- The commands. Nothing else is loaded until one is used.

local function command(name, action, options)
  vim.api.nvim_create_user_command(name, function(given)
    require("cxagent")[action](given)
  end, options)
end

command("Cxagent", "prompt", { nargs = "*", range = true, bang = true, desc = "Show the session, or prompt it" })
command("CxagentNew", "new", { nargs = "?", desc = "Start a session in this folder" })
command("CxagentAttach", "attach", { nargs = "?", desc = "Go to another session" })
command("CxagentAnswer", "answer", { desc = "Show the open ask" })
command("CxagentCancel", "cancel", { desc = "Cancel the running turn and the queued ones" })
command("CxagentTrust", "trust", { bang = true, desc = "Trust this folder, or with ! stop trusting it" })
