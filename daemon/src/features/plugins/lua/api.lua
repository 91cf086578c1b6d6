-- The API that a plugin sees. The lines that start with three dashes are its reference:
-- `UPDATE_DOCS=1 cargo test --test integration plugins::guide` writes them to docs/plugin-api.md.

--- # Plugin API
---
--- Everything that a [plugin](plugins.md) can call. This page is generated from the API's source.

local native, wait = ...

local MAX_HINT_BYTES = 8000

local cxagent, Context = { json = {} }, {}
local registry = { tools = {}, commands = {}, hooks = {}, hints = {}, is_open = true }

-- Blames the line that called the API.
local function expect(holds, problem, ...)
  if not holds then
    error(problem:format(...), 3)
  end
end

local function is_text(value)
  return type(value) == "string" and value:find("%S") and utf8.len(value)
end

local function entry_problem(kind, entry, own_field)
  local known = { name = true, description = true, handler = true, [own_field] = true }
  if not registry.is_open then
    return "it works only while init.lua runs"
  elseif type(entry) ~= "table" then
    return "it takes one table"
  end
  for field in pairs(entry) do
    if not known[field] then
      return ("%s is no field; they are name, description, %s and handler"):format(field, own_field)
    end
  end
  if type(entry.name) ~= "string" or not native.is_name(entry.name) then
    return "name must be 1 to 64 letters, digits, _ or -"
  elseif registry[kind][entry.name] then
    return entry.name .. " is added twice"
  elseif not is_text(entry.description) then
    return "description must be a text"
  elseif type(entry.handler) ~= "function" then
    return "handler must be a function"
  end
end

--- ## Registering
---
--- These work only while `init.lua` runs.

--- ### `cxagent.tool{name, description, schema, handler}`
---
--- Adds a tool for the model. Tool selections and deny rules can name it.
---
--- | Field | Is |
--- |---|---|
--- | `name` | 1 to 64 letters, digits, `_` or `-`, and not the name of a built-in tool |
--- | `description` | What the model is told of it |
--- | `schema` | A JSON Schema of `type = "object"`. Without one, the tool has no parameters |
--- | `handler` | `function(args, ctx)`. It runs only if `args` fits the schema. A null argument is `nil` |
---
--- | The handler returns | The model gets |
--- |---|---|
--- | A string | That text. A long one is cut, and saved whole in a file |
--- | Another value | That value as JSON |
--- | `nil, reason`, or it raises an error | A failed call with that reason |
function cxagent.tool(tool)
  local problem = entry_problem("tools", tool, "schema")
  expect(not problem, "cxagent.tool: %s", problem)
  expect(not native.is_reserved(tool.name), "cxagent.tool: the name %s is built in; choose another", tool.name)
  local schema = tool.schema or { type = "object" }
  expect(type(schema) == "table" and schema.type == "object", 'cxagent.tool: schema must have type = "object"')
  schema.properties = schema.properties or {}
  if type(schema.required) == "table" then
    cxagent.json.array(schema.required)
  end
  problem = native.schema_problem(schema)
  expect(not problem, "cxagent.tool: schema is no usable JSON Schema: %s", problem)
  registry.tools[tool.name] = { description = tool.description, schema = schema, handler = tool.handler }
end

--- ### `cxagent.command{name, description, argument_hint, handler}`
---
--- Adds the slash command `/name` to every client. A built-in or custom command of that name wins over it.
--- `argument_hint` is optional, and shown after the name. `handler` is `function(argument, ctx)`, where
--- `argument` is the rest of the line.
---
--- | The handler returns | Effect |
--- |---|---|
--- | A string | The user sees it, and the model doesn't |
--- | `{text, data, prompt}`, each optional | `text` is shown, `data` goes to programs, and `prompt` starts a turn |
--- | `nil, reason`, or it raises an error | The command fails with that reason |
function cxagent.command(command)
  local problem = entry_problem("commands", command, "argument_hint")
  expect(not problem, "cxagent.command: %s", problem)
  local hint = command.argument_hint
  expect(hint == nil or is_text(hint), "cxagent.command: argument_hint must be a text")
  registry.commands[command.name] =
    { description = command.description, argument_hint = hint, handler = command.handler }
end

--- ### `cxagent.hint(text)`
---
--- Adds to the system prompt of every agent, under the plugin's name. A plugin's hints may have 8,000 bytes.
function cxagent.hint(text)
  expect(registry.is_open, "cxagent.hint: it works only while init.lua runs")
  expect(is_text(text), "cxagent.hint: it takes a text")
  local size = #table.concat(registry.hints) + #text
  expect(size <= MAX_HINT_BYTES, "cxagent.hint: the hints have over %d bytes; put the rest in a skill", MAX_HINT_BYTES)
  table.insert(registry.hints, text)
end

local EVENTS = "session_start, prompt, turn_start, tool_before, permission, ask, tool_after, compact_before, "
  .. "compact_after, stop, turn_end, session_end"
local HOOKS = {}
for name in EVENTS:gmatch("[%a_]+") do
  HOOKS[name] = true
end

--- ### `cxagent.on(event, handler)`
---
--- Calls `handler(event, ctx)` at one of the [events](#events). Plugins take turns in the order of their names,
--- after the [config's hooks](hooks.md), and a plugin's handlers in the order in which it added them.
---
--- In place of a string, a handler can return a table with any of these fields:
---
--- | Field | At | Does |
--- |---|---|---|
--- | `decision = "block"`, `reason` | `prompt`, `tool_before`, `permission`, `compact_before`, `stop` | Like a string |
--- | `decision = "ask"`, `reason` | `tool_before`, `permission` | A person must approve the call, and `--yes` can't |
--- | `decision = "allow"` | `tool_before`, `permission` | [Spares the ask](hooks.md#hooks-and-the-gate) |
--- | `args` | `tool_before`, `permission` | The call runs with these arguments. Earlier plugins are asked again |
--- | `replace` | `tool_after` | The model gets this text in place of the result |
--- | `context` | All but `ask`, `compact_before`, `turn_end` and `session_end` | Text for the model, even at `stop` |
--- | `stop` | All but `turn_end` and `session_end` | Ends the turn, and tells the user this reason |
function cxagent.on(event, handler)
  expect(registry.is_open, "cxagent.on: it works only while init.lua runs")
  expect(HOOKS[event], "cxagent.on: %s is no event; use one of %s", event, EVENTS)
  expect(type(handler) == "function", "cxagent.on: the handler must be a function")
  registry.hooks[event] = registry.hooks[event] or {}
  table.insert(registry.hooks[event], handler)
end

--- ## Events
---
--- The agent waits for each handler. One that fails gives the user a warning. A plugin's hooks don't fire for
--- the calls that its own hooks make. A text that a hook returns is cut at 4,000 characters.
---
--- ### `session_start`
---
--- Before a session's first turn, after a compaction, and before each turn of a sub-agent. A string that the handler
--- returns reaches the model as a note.
---
--- | Field | Is |
--- |---|---|
--- | `source` | `startup`, `clear`, `compact` or `resume` |
---
--- ### `prompt`
---
--- For each prompt and each steering text. To keep it from the model, return the reason as a string, or `false`.
--- The fields are those of `turn_start`.
---
--- ### `turn_start`
---
--- Before the first request of a turn. A string that the handler returns reaches the model as a note. Neither this
--- nor `turn_end` fires for a sub-agent, for `/compress`, or for a turn that fails before it has a model.
--- Steering a turn fires neither. No hook fires for the run of a [check](scripting.md#done-means-checked).
---
--- | Field | Is |
--- |---|---|
--- | `prompt` | The user's text. `nil` when an interrupted turn is continued |
--- | `origin` | Who wrote it, such as `user` or `command` |
---
--- ### `turn_end`
---
--- After the last request, and before clients see the turn end. After a cancel, `ctx:call` ends the handler.
---
--- | Field | Is |
--- |---|---|
--- | `outcome` | `completed`, `cancelled`, `capped`, `stuck` or `failed` |
--- | `text` | The final answer |
--- | `error` | Why it failed |
--- | `error_kind` | The same as one word, such as `auth` |
--- | `changed_files` | A list of the real paths that the turn changed |
--- | `tokens` | What it used, sub-agents included |
---
--- ### `tool_before`
---
--- Before the gate, for each valid call of the agent, a sub-agent or a plugin. To refuse the call, return the reason
--- as a string, or `false`. With `nil` or `true` the gate decides. If the handler fails, or returns neither
--- these nor a table that `cxagent.on` describes, the call is refused.
--- Changing the event's `args` has no effect unless you return them.
---
--- | Field | Is |
--- |---|---|
--- | `tool` | The tool's name |
--- | `args` | The arguments |
--- | `access` | `read`, `write`, `command`, `web` or `other` |
--- | `path` | For `read` and `write`: the real path of the file or folder |
--- | `command` | For `command`: the command line, or the lines that are typed into a job |
--- | `url` | For `web`: the first address, before any redirect |
--- | `plugin` | The plugin that makes the call, or a script such as `workflow release`. `nil` for the model |
---
--- For the file, shell and web tools, `args` has the [names and types that the tool declares](tools.md), however the
--- model spelt them.
---
--- A call of `apply_patch` fires the hooks once for each file. An update comes as `replace_in_file`, with the old and
--- the new lines of all its hunks. A new file comes as `write_file`, and so does a deleted one, with empty `content`.
--- A move is an update and a new file. Refusing one file refuses the whole patch.
---
--- What is typed into a job comes as a call of `run_shell`, with those lines as its `command`.
---
--- ### `permission`
---
--- When a call needs a person's approval, before anybody is asked. It has the fields and the answers of `tool_before`,
--- but if the handler fails, the person is asked.
---
--- ### `tool_after`
---
--- After each call that ran. A string that the handler returns is added to the result that the model gets. The event
--- has the fields of `tool_before`, and these:
---
--- | Field | Is |
--- |---|---|
--- | `ok` | Whether the call succeeded |
--- | `output` | Its result |
--- | `duration_ms`, `exit_code` | How long it ran, and the exit code if it was a command that exited by itself |
---
--- ### `ask`
---
--- When an ask has opened. The handler can't answer it.
---
--- | Field | Is |
--- |---|---|
--- | `id` | The ask's id, as `cxagent asks` shows it |
--- | `kind` | `permission`, `question` or `plan` |
--- | `summary` | One line for people |
--- | `tool` | The tool that it is about |
--- | `reason` | Why the gate asks |
---
--- ### `compact_before`, `compact_after`
---
--- Around the summary of a conversation. `trigger` is `manual` or `auto`. The first has the user's `focus`, and a
--- string prevents the compaction. The second has the `summary`, and a string reaches the model as a note.
---
--- ### `stop`
---
--- When the agent or a sub-agent has answered. A string sends the model back to work with that instruction, at most
--- eight times in a turn.
---
--- | Field | Is |
--- |---|---|
--- | `text` | The answer |
--- | `was_sent_back` | Whether a hook has sent the model back in this turn |
---
--- ### `session_end`
---
--- When a session is closed after a turn. `reason` is `prompt_input_exit` for `/exit`, and otherwise `other`. The
--- handler can call the file, shell and web tools, but nobody is asked.

--- ## The context
---
--- Every handler gets one as `ctx`. It works until that handler returns.
---
--- | Field | Is |
--- |---|---|
--- | `session_id` | The top-level session |
--- | `cwd` | The working directory |
--- | `turn_id` | The top-level turn. `nil` in a command |
--- | `agent` | The type of the sub-agent at work. `nil` for the top-level agent |

-- Gives the daemon's reply, or a problem.
local function request(ctx, step)
  if not rawequal(ctx, registry.running) then
    return nil, "call it with a colon, on the ctx of the handler that is running"
  elseif not coroutine.isyieldable() then
    return nil, "it can't wait inside a callback of gsub, sort or the like; use a loop"
  end
  local json, problem = native.encode(step)
  return json and coroutine.yield(wait.mark, json), problem
end

--- ### `ctx:call(tool, args)`
---
--- Calls a [tool](tools.md), of any kind, and waits for it. This is the only way to files, the shell and the network.
--- The call passes the hooks and the [gate](permissions.md) as the agent's own would, so a person may be asked.
--- A selection doesn't limit it, but a sub-agent's lack of `agent` and `ask_user` does.
---
--- It returns `{ok, output, exit_code}`. `output` is the text that the model would get, of up to 50,000 bytes. A call
--- that is refused or fails has `ok = false`, with the reason as `output`. Only a command that exited has `exit_code`.
function Context:call(tool, args)
  local is_map = args == nil or type(args) == "table" and args[1] == nil
  expect(type(tool) == "string" and is_map, 'ctx:call: write ctx:call("tool", { name = value })')
  local result, problem = request(self, { call = { tool = tool, args = args or {} } })
  expect(not problem, "ctx:call: %s", problem)
  return result
end

--- ### `ctx:notice(text, level)`
---
--- Shows a text in every client, and keeps it in the session's log. The model doesn't see it. `level` is `info`,
--- which is the default, `warning` or `error`.
function Context:notice(text, level)
  level = level or "info"
  expect(type(text) == "string", 'ctx:notice: write ctx:notice("text")')
  expect(level == "info" or level == "warning" or level == "error", "ctx:notice: the levels are info, warning, error")
  local _, problem = request(self, { notice = { text = native.valid_utf8(text), level = level } })
  expect(not problem, "ctx:notice: %s", problem)
end

--- ## Helpers

--- ### `cxagent.log(...)`
---
--- Writes its arguments as one line of the daemon's log, which `cxagent daemon logs` shows. `print` does the same.
cxagent.log = print

--- ### `cxagent.json.encode(value)`
---
--- Gives JSON text, with the keys sorted. An empty table is an object. It raises an error for a function, for a
--- table that holds itself or mixes list and map, and for a string that is not UTF-8.
function cxagent.json.encode(value)
  local json, problem = native.encode(value)
  expect(json, "cxagent.json.encode: %s", problem)
  return json
end

--- ### `cxagent.json.decode(text)`
---
--- Gives the value of JSON text, or raises an error.
function cxagent.json.decode(text)
  expect(type(text) == "string", "cxagent.json.decode: it takes a string")
  local value, problem = native.decode(text)
  expect(not problem, "cxagent.json.decode: %s", problem)
  return value
end

--- ### `cxagent.json.array(list)`
---
--- Marks a table as a list, so that it is `[]` when empty, and returns it. Without an argument it makes one.
function cxagent.json.array(list)
  list = list or {}
  expect(type(list) == "table", "cxagent.json.array: it takes a table")
  return getmetatable(list) == nil and setmetatable(list, native.array_metatable) or list
end

--- ### `cxagent.json.null`
---
--- Stands for JSON's null in `encode` and `decode`.
cxagent.json.null = native.null

--- ## The standard library
---
--- A plugin has Lua 5.4 with `string`, `table`, `math`, `utf8` and `coroutine`, and of `os` only `clock`, `date`,
--- `difftime` and `time`. It has no `io`, `debug`, `package`, `load`, `loadfile`, `dofile` or `warn`.
---
--- `require("lib.text")` runs `lib/text.lua` or `lib/text/init.lua` from the plugin's own folder, once.

_G.cxagent = cxagent
return { registry = registry, Context = Context }
