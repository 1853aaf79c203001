--- One connection to pxd, opened by the first call. Every callback runs on the main loop.
local uv = vim.uv or vim.loop

local PROTOCOL = 1
local MAX_MESSAGE_BYTES = 16 * 1024 * 1024

local M = {
  --- Gets the `params` of each `session.event`.
  ---@type fun(event: table)
  on_event = function() end,
  --- Called when the connection is lost, and with it every watch.
  ---@type fun()
  on_close = function() end,
}

local pipe ---@type userdata?
local backlog ---@type string[]? What waits for the hello to be answered. Nil unless connecting.
local pending = {} ---@type table<integer, fun(result: table)>
local last_id = 0

---@param problem {message: string, detail: string?, hint: string?}
function M.report(problem)
  local lines = { 'px: ' .. problem.message }
  lines[#lines + 1] = problem.detail
  lines[#lines + 1] = problem.hint and 'hint: ' .. problem.hint
  vim.notify(table.concat(lines, '\n'), vim.log.levels.ERROR)
end

---@param problem table? Why, if a person should hear of it.
local function close(problem)
  if pipe then
    pipe:close()
  end
  pipe, backlog, pending = nil, nil, {}
  if problem then
    M.report(problem)
  end
  M.on_close()
end

--- Registers `on_result` and gives the line to send, or nothing if the daemon could not read it.
---@return string?
local function request(method, params, on_result)
  last_id = last_id + 1
  -- Unlike vim.json, json_encode refuses text that is not UTF-8.
  local ok, line = pcall(vim.fn.json_encode, { jsonrpc = '2.0', id = last_id, method = method, params = params })
  if not ok or #line > MAX_MESSAGE_BYTES then
    return M.report({ message = ok and 'the request is over 16 MiB' or 'the text is not valid UTF-8' })
  end
  pending[last_id] = on_result
  return line .. '\n'
end

local function receive(line)
  local message = vim.json.decode(line, { luanil = { object = true } })
  if message.method then
    return message.method == 'session.event' and M.on_event(message.params)
  end
  local on_result = pending[message.id or 0]
  pending[message.id or 0] = nil
  if message.error then
    local problem = type(message.error.data) == 'table' and message.error.data or message.error
    return (backlog and close or M.report)(problem)
  end
  return on_result and on_result(message.result)
end

--- Makes the callback that cuts what `source` reads into lines. Each is handled on its own, in order,
--- so that an error in one handler loses no other message.
local function reader(source)
  local pieces = {}
  local handle = vim.schedule_wrap(function(line)
    if source ~= pipe then
      return
    elseif line then
      receive(line)
    else
      close(next(pending) and { message = 'pxd hung up before it answered' })
    end
  end)
  return function(_, chunk)
    if not chunk then
      return handle(nil)
    end
    for piece, newline in chunk:gmatch('([^\n]*)(\n?)') do
      pieces[#pieces + 1] = piece
      if newline ~= '' then
        handle(table.concat(pieces))
        pieces = {}
      end
    end
  end
end

--- Neovim's environment, which holds the key and is what the job's commands get.
local function environment()
  local env = vim.empty_dict()
  for name, value in pairs(vim.fn.environ()) do
    env[name] = pcall(vim.fn.json_encode, { name, value }) and value or nil
  end
  return env
end

local function open(path)
  pipe = uv.new_pipe(false)
  pipe:connect(path, vim.schedule_wrap(function(failure)
    if failure then
      return close({ message = 'cannot connect to ' .. path, detail = failure })
    end
    pipe:read_start(reader(pipe))
    pipe:write(request('daemon.hello', { protocol = PROTOCOL, env = environment() }, function()
      pipe:write(table.concat(backlog))
      backlog = nil
    end))
  end))
end

--- pxctl is asked only to start the daemon and say where its socket is.
local function connect()
  if vim.g.px_socket then
    return open(vim.g.px_socket)
  end
  local pxctl, output = vim.g.px_pxctl or 'pxctl', {}
  if vim.fn.executable(pxctl) ~= 1 then
    return close({ message = 'cannot find ' .. pxctl, hint = 'put it on your PATH, or set g:px_pxctl' })
  end
  local function keep(_, lines, stream)
    output[stream] = vim.trim(table.concat(lines, '\n'))
  end
  vim.fn.jobstart({ pxctl, 'daemon', 'start', '--json' }, {
    stdout_buffered = true,
    stderr_buffered = true,
    on_stdout = keep,
    on_stderr = keep,
    on_exit = function(_, code)
      if code ~= 0 then
        return close({ message = 'pxd did not start', detail = output.stderr })
      end
      open(vim.json.decode(output.stdout).socket)
    end,
  })
end

--- Calls a method without blocking. An error is shown to the user, and `on_result` is then not called.
---@param method string
---@param params table
---@param on_result fun(result: table)?
function M.call(method, params, on_result)
  local line = request(method, params, on_result or function() end)
  if not line then
    return
  elseif backlog then
    table.insert(backlog, line)
  elseif pipe then
    pipe:write(line)
  else
    backlog = { line }
    connect()
  end
end

return M
