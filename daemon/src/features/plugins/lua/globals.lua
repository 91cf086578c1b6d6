-- Shapes the standard library, so that a plugin has no way out of its process.
-- It gives the means by which a handler waits for the daemon.

local native, chunks = ...
local create, resume, yield, close = coroutine.create, coroutine.resume, coroutine.yield, coroutine.close

_G.dofile, _G.loadfile, _G.load, _G.warn = nil, nil, nil, nil
_G.os = { clock = os.clock, date = os.date, difftime = os.difftime, time = os.time }

function _G.print(...)
  local words = table.pack(...)
  for index = 1, words.n do
    words[index] = tostring(words[index])
  end
  native.log(table.concat(words, " "))
end

local modules, loading = {}, {}

function _G.require(name)
  local path = tostring(name):gsub("%.", "/")
  local file = chunks[path .. ".lua"] and path .. ".lua" or path .. "/init.lua"
  if not chunks[file] then
    error(("there is no module %q; require loads only Lua files in the plugin's own folder"):format(name), 2)
  elseif loading[file] then
    error(("the module %q requires itself, directly or through others"):format(name), 2)
  elseif modules[file] == nil then
    loading[file] = true
    local _ <close> = setmetatable({}, { __close = function() loading[file] = nil end })
    local module = chunks[file](name)
    modules[file] = module == nil or module
  end
  return modules[file]
end

-- A handler waits by yielding this mark. The plugin's own coroutines pass such a yield upwards.
local WAITING = {}

local function pass_on(thread, ok, ...)
  if ok and rawequal((...), WAITING) then
    return pass_on(thread, resume(thread, yield(...)))
  end
  return ok, ...
end

local function raise(thread, ok, ...)
  if not ok then
    close(thread)
    error((...), 0)
  end
  return ...
end

function _G.coroutine.resume(thread, ...)
  return pass_on(thread, resume(thread, ...))
end

function _G.coroutine.wrap(body)
  local thread = create(body)
  return function(...)
    return raise(thread, pass_on(thread, resume(thread, ...)))
  end
end

return { mark = WAITING, resume = resume }
