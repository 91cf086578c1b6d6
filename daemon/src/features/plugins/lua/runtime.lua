-- Loads the plugin and runs its handlers. `load` and `advance` give a `Reply` of messages.rs, as JSON.

local native, wait, api = ...
local registry, array = api.registry, cxagent.json.array

-- A plain table's address would tell nobody anything.
local function text(value)
  local json = type(value) == "table" and not getmetatable(value) and native.encode(value)
  return json or native.valid_utf8(tostring(value))
end

local function encode(step)
  local json, problem = native.encode(step)
  return json or native.encode({ failed = "its result is of no use: " .. problem })
end

local function sorted_keys(map)
  local keys = array()
  for key in pairs(map) do
    table.insert(keys, key)
  end
  table.sort(keys)
  return keys
end

local function entries(map, own_field)
  local list = array()
  for index, name in ipairs(sorted_keys(map)) do
    list[index] = { name = name, description = map[name].description, [own_field] = map[name][own_field] }
  end
  return list
end

local function load()
  local ok, problem = pcall(require, "init")
  registry.is_open = false
  return encode(not ok and { failed = text(problem) } or {
    loaded = {
      tools = entries(registry.tools, "schema"),
      commands = entries(registry.commands, "argument_hint"),
      hooks = sorted_keys(registry.hooks),
      hints = array(registry.hints),
    },
  })
end

-- Each of these gives an `Answer`.
local jobs = {}

local function find(kind, name)
  return registry[kind][name] or error(name .. " is no longer added by init.lua; run /plugins reload", 0)
end

function jobs.tool(name, args, ctx)
  local tool = find("tools", name)
  local problems = native.argument_problems(tool.schema, args)
  if problems then
    return { is_error = true, text = "The arguments don't fit the tool's schema: " .. problems }
  end
  local value, reason = tool.handler(args, ctx)
  if not value and reason ~= nil then
    return { is_error = true, text = text(reason) }
  elseif type(value) == "string" then
    return { text = text(value) }
  end
  return { data = value }
end

function jobs.command(name, argument, ctx)
  local value, reason = find("commands", name).handler(argument, ctx)
  if not value and reason ~= nil then
    return { is_error = true, text = text(reason) }
  elseif type(value) ~= "table" then
    return { text = value ~= nil and text(value) or nil }
  end
  for field in pairs(value) do
    if field ~= "text" and field ~= "data" and field ~= "prompt" then
      error(("a command may return text, data and prompt, but not %s"):format(field), 0)
    end
  end
  return { text = value.text and text(value.text), data = value.data, prompt = value.prompt and text(value.prompt) }
end

-- At these events a string or `false` blocks. At the others a string is text for the model.
local BLOCKING = { tool_before = true, permission = true, prompt = true, stop = true, compact_before = true }
local FIELDS = { decision = true, reason = true, args = true, replace = true, context = true, stop = true }
local DECISIONS = { allow = true, ask = true, block = true }
local NO_REASON = "it gave no reason."

-- A slip in what a guard returns must not pass for consent.
local function check_decision(value)
  if type(value) ~= "table" or next(value) == nil then
    error(("it returned a %s that says nothing; return a string to block, or nothing"):format(type(value)), 0)
  end
  for field in pairs(value) do
    if not FIELDS[field] then
      local fields = table.concat(sorted_keys(FIELDS), ", ")
      error(("it returned a table with %s; the fields are %s"):format(field, fields), 0)
    end
  end
  if value.decision ~= nil and not DECISIONS[value.decision] then
    error(("%s is no decision; use allow, ask or block"):format(value.decision), 0)
  end
end

-- Gives what a handler returned in the form of a table.
local function as_table(name, value, reason)
  if not BLOCKING[name] then
    return type(value) == "table" and value or { context = type(value) == "string" and value or nil }
  elseif value == true or (value == nil and reason == nil) then
    return {}
  elseif not value or type(value) == "string" then
    return { decision = "block", reason = value or reason }
  end
  check_decision(value)
  return value
end

function jobs.hook(name, event, ctx)
  local reply, additions = {}, {}
  for _, handler in ipairs(find("hooks", name)) do
    local said = as_table(name, handler(event, ctx))
    if said.context and said.context ~= "" then
      table.insert(additions, text(said.context))
    end
    reply.args = said.args or reply.args
    reply.replace = said.replace and text(said.replace) or reply.replace
    reply.stop = said.stop and text(said.stop == true and NO_REASON or said.stop) or reply.stop
    if said.decision == "allow" then
      reply.allow = true
    elseif said.decision == "ask" then
      reply.ask = text(said.reason or NO_REASON)
    elseif said.decision == "block" and BLOCKING[name] then
      reply.block = text(said.reason or NO_REASON)
      break
    end
  end
  reply.context = additions[1] and table.concat(additions, "\n")
  return { data = reply }
end

local contexts = setmetatable({}, { __mode = "k" })

local function spawn()
  return coroutine.create(function(start)
    local job, ctx = start[1], setmetatable(start[2], { __index = api.Context })
    contexts[coroutine.running()], registry.running = ctx, ctx
    return jobs[job.kind](job.name, job.input, ctx)
  end)
end

local function advance(thread, input)
  registry.running = contexts[thread]
  local ok, value, request = wait.resume(thread, input)
  registry.running = nil
  if not ok then
    return encode({ failed = text(value) })
  elseif coroutine.status(thread) == "dead" then
    return encode({ done = value })
  end
  return rawequal(value, wait.mark) and request or encode({ failed = "it yielded outside a coroutine of its own" })
end

return { load = load, spawn = spawn, advance = advance }
