--- What the commands do. Where `id` is nil, it is the job under the cursor in the list, the job of the
--- current buffer, or the one last watched.
local client = require('px.client')
local failures = require('px.failures')
local stream = require('px.stream')
local view = require('px.view')

local M = {}

local latest ---@type string?

local function current_id()
  return vim.bo.filetype == 'pxjobs' and vim.api.nvim_get_current_line():match('^(%S+)  ') or vim.b.px_id or latest
end

--- Calls a method that is about one job.
local function call(method, id, params, on_result)
  params.id = id or current_id()
  if not params.id then
    return client.report({ message = 'there is no current job', hint = 'give an id, or choose one in :PxJobs' })
  end
  client.call(method, params, on_result)
end

local function follow(session)
  latest = session.id
  stream.follow(session)
end

--- The folder of the current file, or else the working directory.
local function folder()
  local parent = vim.fn.expand('%:p:h')
  return vim.bo.buftype == '' and vim.fn.isdirectory(parent) == 1 and parent or vim.fn.getcwd()
end

--- Lines of the current buffer, under the path that the file has in the job's worktree.
local function quote(first, last)
  local prefix = vim.fn.systemlist({ 'git', '-C', folder(), 'rev-parse', '--show-prefix' })[1]
  local is_file = vim.v.shell_error == 0 and vim.bo.buftype == '' and vim.fn.expand('%') ~= ''
  local name = is_file and (prefix or '') .. vim.fn.expand('%:t') or 'A buffer in the editor'
  local text = table.concat(vim.api.nvim_buf_get_lines(0, first - 1, last, true), '\n')
  local fence = '```'
  while text:find(fence, 1, true) do
    fence = fence .. '`'
  end
  return ('%s, lines %d-%d:\n%s%s\n%s\n%s'):format(name, first, last, fence, vim.bo.filetype, text, fence)
end

--- Starts a run and streams it. `g:px_run` holds further parameters of `session.start`.
---@param task string
---@param options {lines: integer[]?, dirty: boolean?}?
function M.run(task, options)
  options = options or {}
  local params = vim.tbl_extend('force', vim.g.px_run or {}, { cwd = folder(), dirty = options.dirty or nil })
  params.task = options.lines and task .. '\n\n' .. quote(options.lines[1], options.lines[2]) or task
  client.call('session.start', params, follow)
end

function M.jobs()
  client.call('session.list', { cwd = folder() }, function(listed)
    local rows = vim.tbl_map(function(job)
      return ('%s  %-19s $%.4f  %s'):format(job.id, stream.outcome(job), job.usd, job.title)
    end, listed.sessions)
    if #rows == 0 then
      return vim.notify('px: this repository has no jobs')
    end
    local buffer = view.open('jobs', 'pxjobs')
    view.write(buffer, 0, table.concat(rows, '\n'))
    vim.keymap.set('n', '<CR>', '<Cmd>PxWatch<CR>', { buffer = buffer })
  end)
end

---@param id string?
function M.watch(id)
  call('session.get', id, {}, follow)
end

---@param id string?
function M.diff(id)
  call('session.get', id, {}, function(session)
    client.call('worktree.diff', { id = session.id }, function(diff)
      if diff.patch == '' then
        return vim.notify('px: the job changed nothing')
      end
      local patch = diff.patch:gsub('\n$', '') .. (diff.truncated and '\n[px: the rest is too long to show]' or '')
      view.write(view.open(session.id .. '/diff', 'diff', session.id), 0, patch)
    end)
  end)
end

---@param id string?
function M.failures(id)
  call('session.get', id, {}, function(session)
    local items = failures.items(session)
    vim.fn.setqflist({}, ' ', { title = 'px ' .. session.id, items = items })
    if #items == 0 then
      return vim.notify(('px: %s, and no failing test is named'):format(stream.outcome(session)))
    end
    vim.cmd('botright copen')
  end)
end

---@param id string?
---@param force boolean? Take a result that is neither `passed` nor `review`.
function M.apply(id, force)
  call('worktree.apply', id, { force = force }, function(applied)
    vim.cmd('checktime')
    vim.notify('px: applied' .. (applied.commit and ' as ' .. applied.commit:sub(1, 10) or ', and left uncommitted'))
  end)
end

---@param id string?
function M.cancel(id)
  call('session.cancel', id, {}, function(session)
    vim.notify('px: ' .. stream.outcome(session))
  end)
end

---@param text string
function M.send(text)
  call('session.send', nil, { text = text }, function(sent)
    follow(sent.session)
  end)
end

---@param answer 'yes'|'no'|'always'
function M.answer(answer)
  call('session.get', nil, {}, function(session)
    if not session.question then
      return client.report({ message = 'the job has no question' })
    end
    client.call('session.answer', { id = session.id, question = session.question.id, answer = answer })
  end)
end

--- For the status line, such as `px running $0.0012`. It never waits for the daemon.
---@return string
function M.status()
  local shown = stream.get(vim.b.px_id) or stream.get(latest)
  return shown and ('px %s $%.4f'):format(shown.state, shown.usd) or ''
end

return M
