-- The commands. Nothing else is loaded until one is used.

local function command(name, action, options)
  vim.api.nvim_create_user_command(name, function(given)
    require("cxagent")[action](given)
  end, options)
end

--- Completes one of the words that `words` gives.
local function one_of(words)
  return function(start)
    return vim.tbl_filter(function(word)
      return vim.startswith(word, start)
    end, words())
  end
end

local scopes = one_of(function()
  return { "session", "turn" }
end)
local modes = one_of(function()
  return require("cxagent.choices").MODES
end)
local efforts = one_of(function()
  return require("cxagent.choices").EFFORTS
end)

command("Cxagent", "prompt", { nargs = "*", range = true, bang = true, desc = "Show the session, or prompt it" })
command("CxagentPrompt", "compose", { range = true, desc = "Write a prompt in a buffer" })
command("CxagentFix", "fix", { range = true, desc = "Have the diagnostics of these lines fixed" })
command("CxagentNew", "new", { nargs = "?", bang = true, desc = "Start a session here, or with ! in a worktree" })
command("CxagentAttach", "attach", { nargs = "?", desc = "Go to another session" })
command("CxagentAnswer", "answer", { desc = "Show the open ask" })
command("CxagentAccept", "accept", { desc = "Allow the edit that is open side by side" })
command("CxagentCancel", "cancel", { desc = "Cancel the running turn and the queued ones" })
command("CxagentTrust", "trust", { bang = true, desc = "Trust this folder, or with ! stop trusting it" })
command("CxagentModel", "model", { nargs = "?", desc = "Choose the model" })
command("CxagentEffort", "effort", { nargs = "?", complete = efforts, desc = "Choose how much the model reasons" })
command("CxagentMode", "mode", { nargs = "?", complete = modes, desc = "Choose the edit mode, or plan mode" })
command("CxagentChanges", "changes", { nargs = "?", complete = scopes, desc = "List the changes in quickfix" })
command("CxagentDiff", "diff", { nargs = "?", complete = "file", desc = "Show a changed file in diff mode" })
command("CxagentRevert", "revert", {
  nargs = "?",
  range = true,
  bang = true,
  complete = "file",
  desc = "Take back the hunk at the cursor, or with ! the file",
})
command("CxagentUndo", "undo", { nargs = "*", desc = "Take back the newest turn" })
command("CxagentRedo", "redo", { desc = "Take back the last undo" })
command("CxagentMerge", "merge", { nargs = "*", desc = "Merge the work in the session's worktree" })
