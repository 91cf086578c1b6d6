-- Choosing a session, a model, an effort or a mode through `vim.ui.select`.

local daemon = require("cxagent.daemon")
local ui = require("cxagent.ui")

local M = {}

M.MODES = { "always-ask", "accept-edits", "contained", "auto", "plan" }
M.EFFORTS = { "default", "none", "minimal", "low", "medium", "high", "xhigh", "max" }

--- Gives the id of a session of this folder or of its worktrees.
function M.session()
  local sessions = daemon.call("session/list", { cwd = vim.fn.getcwd(), worktrees = true }).sessions
  if #sessions == 0 then
    error({ message = "this folder has no sessions; :CxagentNew starts one" })
  end
  local chosen = ui.select("Session", sessions, function(listed)
    local status = listed.status
    if listed.lastOutcome and not listed.turnId then
      status = status .. ", " .. listed.lastOutcome
    end
    if listed.worktree then
      status = status .. ", on " .. listed.worktree.branch
    end
    return ("%s  %s  %s"):format(listed.name or listed.id:sub(1, 8), status, listed.title)
  end)
  return chosen and chosen.id
end

local function pick(prompt, names, current)
  return (ui.select(prompt, names, function(name)
    return name == current and name .. "  (now)" or name
  end))
end

--- Gives the models, and the name of the session's.
local function models(session)
  local listed = session:call_daemon("model/list", { env = daemon.environment() })
  for _, warning in ipairs(listed.warnings) do
    vim.notify("cxagent: " .. warning, vim.log.levels.WARN)
  end
  return listed.models, session.described.provider or listed.default
end

-- Each of these gives the settings for a word. Without one it asks, and may give nil.

function M.model(session, name)
  if not name then
    local listed, current = models(session)
    local chosen = #listed > 0 and ui.select("Model", listed, function(info)
      local model = info.name == info.provider and "  " .. info.model or ""
      return info.name .. model .. (info.name == current and "  (now)" or "")
    end)
    name = chosen and chosen.name
  end
  return name and { provider = name }
end

function M.effort(session, effort)
  if not effort then
    local listed, current = models(session)
    local efforts = M.EFFORTS
    for _, info in ipairs(listed) do
      if info.name == current and info.efforts then
        efforts = vim.list_extend({ "default" }, info.efforts)
      end
    end
    effort = pick("Effort", efforts, session.described.effort or "default")
  end
  return effort and { effort = effort }
end

function M.mode(session, mode)
  local described = session.described
  mode = mode or pick("Mode", M.MODES, described.work == "plan" and "plan" or described.edits)
  if mode == "plan" then
    return { work = "plan" }
  end
  return mode and { work = "build", edits = mode }
end

return M
