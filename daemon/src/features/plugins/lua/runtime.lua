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

function jobs.hook(name, event, ctx)
  local additions = {}
  for _, handler in ipairs(find("hooks", name)) do
    local value, reason = handler(event, ctx)
    if name == "tool_before" and (value ~= nil or reason ~= nil) and value ~= true then
      if value and type(value) ~= "string" then
        error(("it returned a %s; return a string to refuse a call, or nothing"):format(type(value)), 0)
      end
      return { text = text(value or reason or "it gave no reason.") }
    elseif type(value) == "string" and value ~= "" then
      table.insert(additions, text(value))
    end
  end
  return { text = additions[1] and table.concat(additions, "\n") }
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
