--- Follows sessions, each into a buffer of its own.
local client = require('px.client')
local view = require('px.view')

local api = vim.api

---@class px.Stream
---@field buffer integer
---@field seq integer The last event shown, from which a later watch resumes.
---@field live boolean Whether the daemon is sending its events.
---@field reply integer? The line at which the model's current reply starts.
---@field calls table<string, string> The tool calls under way.
---@field state string
---@field usd number

local M = {}

local streams = {} ---@type table<string, px.Stream>

local function end_line(stream)
  if api.nvim_buf_get_lines(stream.buffer, -2, -1, true)[1] ~= '' then
    view.append(stream.buffer, '\n')
  end
end

local function say(stream, text)
  end_line(stream)
  view.append(stream.buffer, text .. '\n')
end

local function hinted(text, hint)
  return hint and text .. '\nhint: ' .. hint or text
end

--- What each event does to the buffer. Those not named here are skipped.
---@type table<string, fun(stream: px.Stream, event: table)>
local show = {}

function show.prompt(stream, event)
  say(stream, '> ' .. event.text:gsub('\n', '\n> ') .. '\n')
end

function show.state(stream, event)
  stream.state = event.state
  if event.waiting then
    say(stream, '- waiting: ' .. event.waiting.message)
  end
end

function show.phase(stream, event)
  say(stream, vim.trim(('- %s %s'):format(event.name, event.detail)))
end

function show.turn(stream)
  end_line(stream)
  stream.reply = api.nvim_buf_line_count(stream.buffer) - 1
end

function show.text(stream, event)
  view.append(stream.buffer, event.text)
end

function show.retry(stream, event)
  if stream.reply then
    view.write(stream.buffer, stream.reply, '')
  end
  say(stream, '- retrying: ' .. event.cause)
  show.turn(stream)
end

function show.usage(stream, event)
  stream.usd = event.session_usd
end

function show.tool_started(stream, event)
  stream.reply = nil
  stream.calls[event.call] = vim.trim(event.name .. ' ' .. event.title)
end

function show.tool_ended(stream, event)
  local outcome = (event.ok and '' or ' (failed)') .. (event.note == '' and '' or ': ' .. event.note)
  say(stream, '- ' .. (stream.calls[event.call] or 'tool') .. outcome)
  stream.calls[event.call] = nil
end

function show.verified(stream, event)
  say(stream, '- verdict: ' .. event.verdict)
end

function show.question(stream, event)
  say(stream, hinted(event.question.text .. '\n' .. event.question.detail, ':PxAnswer yes, no or always'))
end

function show.notice(stream, event)
  say(stream, hinted('- ' .. event.text, event.hint))
end

function show.rested(stream, event)
  local session = event.session
  stream.reply = nil
  local lines = { '', ('## %s, $%.4f'):format(M.outcome(session), session.usd), session.summary }
  vim.list_extend(lines, session.notes)
  if session.error then
    lines[#lines + 1] = session.error.message
    lines[#lines + 1] = session.error.detail
    lines[#lines + 1] = session.error.hint and 'hint: ' .. session.error.hint
  end
  say(stream, table.concat(lines, '\n'))
end

show['end'] = function(stream, event)
  -- At work, it ends only because the daemon is stopping. The lost connection then says so.
  if event.session.state == 'ended' or event.session.state == 'idle' then
    stream.live, stream.state, stream.usd = false, M.outcome(event.session), event.session.usd
  end
end

function client.on_event(event)
  local stream = streams[event.id]
  if not stream then
    return
  elseif not api.nvim_buf_is_loaded(stream.buffer) then
    streams[event.id] = nil
    return client.call('session.unwatch', { id = event.id })
  end
  stream.seq = event.seq
  if show[event.type] then
    show[event.type](stream, event)
  end
  if event.type ~= 'text' and event.type ~= 'thought' then
    vim.cmd('redrawstatus!')
  end
end

function client.on_close()
  for _, stream in pairs(streams) do
    if stream.live and api.nvim_buf_is_loaded(stream.buffer) then
      say(stream, hinted('- lost the connection to pxd', ':PxWatch goes on from here'))
      stream.state = 'disconnected'
    end
    stream.live = false
  end
end

--- A session's verdict, or until it has one, its state.
---@param session table
---@return string
function M.outcome(session)
  return session.verdict == 'stopped' and ('stopped (%s)'):format(session.reason) or session.verdict or session.state
end

--- Shows a session's buffer, and fills it from where it left off.
---@param session table
function M.follow(session)
  local buffer = view.open(session.id, 'markdown', session.id)
  local stream = streams[session.id]
  if not stream or stream.buffer ~= buffer then
    if stream and stream.live then
      -- The buffer was deleted while nothing happened. Its watch must end before the replay starts.
      streams[session.id] = nil
      return client.call('session.unwatch', { id = session.id }, function()
        M.follow(session)
      end)
    end
    stream = { buffer = buffer, seq = 0, live = false, calls = {} }
    streams[session.id] = stream
  end
  if not stream.live then
    stream.live, stream.state, stream.usd = true, session.state, session.usd
    client.call('session.watch', { id = session.id, after_seq = stream.seq })
  end
end

---@param id string?
---@return px.Stream?
function M.get(id)
  return streams[id]
end

return M
