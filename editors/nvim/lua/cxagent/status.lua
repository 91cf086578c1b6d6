-- Words for the state of a session.

local M = {}

--- Names the settings that let the agent do more than its edit mode says.
function M.lifted_guards(settings)
  local sandbox = settings.sandbox or {}
  local lifted = {}
  if settings.onAsk == "allow" then
    table.insert(lifted, "allows every ask")
  end
  if sandbox.mode == "off" then
    table.insert(lifted, "sandbox off")
  end
  if sandbox.network then
    table.insert(lifted, "network open")
  elseif #(sandbox.domains or {}) > 0 then
    table.insert(lifted, "more hosts reachable")
  end
  if #(sandbox.writable or {}) > 0 then
    table.insert(lifted, "more folders writable")
  end
  return table.concat(lifted, ", ")
end

local function thousands(tokens)
  return tokens < 1000 and tostring(tokens) or ("%dk"):format(tokens / 1000)
end

function M.todos(todos)
  local done = vim.tbl_filter(function(todo)
    return todo.status == "completed" or todo.status == "cancelled"
  end, todos)
  return ("%d/%d"):format(#done, #todos)
end

--- One line for the status line, from the result of `session/get`.
function M.line(session)
  local parts = {}
  local function add(part)
    if part and part ~= "" then
      table.insert(parts, part)
    end
  end
  local settings = vim.tbl_extend("force", session, session.overrides or {})
  local has_stumbled = session.status == "idle" and session.lastOutcome and session.lastOutcome ~= "completed"
  add(has_stumbled and session.lastOutcome or session.status)
  add(#session.queue > 0 and #session.queue .. " queued")
  add(settings.work == "plan" and "plan" or settings.edits ~= "accept-edits" and settings.edits)
  add(M.lifted_guards(settings))
  add(#session.todos > 0 and "todos " .. M.todos(session.todos))
  add(settings.provider)
  local used, window = session.context.used, session.context.window
  add(used > 0 and thousands(used) .. (window and "/" .. thousands(window) or ""))
  add(session.usage.cost and ("%.2f %s"):format(session.usage.cost, session.usage.currency or "USD"))
  -- Some status lines would run what follows a percent sign.
  return ("cxagent: " .. table.concat(parts, " · "):gsub("[%%%c]", " "))
end

return M
