-- What a user does in the editor. tests/suite/nvim.rs runs each scenario in headless Neovim, with a real
-- daemon and a scripted model, in a repository where `test_add` fails.
local px = require('px')

local notices = {}
vim.notify = function(message)
  table.insert(notices, message)
end

local function buffer()
  return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), '\n')
end

local function notified()
  return table.concat(notices, '\n')
end

local function has(text, part)
  return text:find(part, 1, true) ~= nil
end

--- Lets the editor work until what `read` gives has `part` in it.
local function await(read, part)
  local function found()
    return has(read(), part)
  end
  assert(vim.wait(90000, found, 10), ('no %q in:\n%s'):format(part, read()))
end

local function equal(actual, expected)
  assert(vim.deep_equal(actual, expected), ('%s is not %s'):format(vim.inspect(actual), vim.inspect(expected)))
end

local function count(text, part)
  return #vim.split(text, part, { plain = true }) - 1
end

local scenarios = {}

function scenarios.run_and_apply()
  equal(px.status(), '')
  vim.cmd('edit calc.py')
  local source = vim.api.nvim_get_current_buf()
  vim.cmd('1,2PxRun Fix add.')
  await(px.status, 'px passed')
  assert(has(buffer(), '> Fix add.') and has(buffer(), '\nDie Größe stimmt nicht.\n加法 is wrong.\n'), buffer())
  assert(has(buffer(), '- edit_file calc.py') and has(buffer(), '## passed'), buffer())
  io.stdout:write(vim.api.nvim_eval_statusline("%{v:lua.require'px'.status()}", {}).str)

  vim.cmd('PxDiff')
  await(buffer, '\n-    return a - b\n+    return a + b\n')
  equal(vim.bo.filetype, 'diff')

  vim.cmd('PxApply')
  await(notified, 'px: applied as ')
  vim.api.nvim_set_current_buf(source)
  await(buffer, 'return a + b')
end

function scenarios.failures()
  vim.cmd('PxRun Break double.')
  await(px.status, 'px failed')
  vim.cmd('PxApply')
  await(notified, 'hint: ')

  vim.cmd('PxFailures')
  await(buffer, 'test_double')
  local found = vim.tbl_map(function(item)
    return { vim.fn.fnamemodify(vim.fn.bufname(item.bufnr), ':t'), item.lnum, item.text }
  end, vim.fn.getqflist())
  equal(found, {
    { 'test_calc.py', 8, 'regressed: test_calc.py::test_double' },
    { 'test_calc.py', 4, 'still failing: test_calc.py::test_add' },
  })
end

function scenarios.names_of_other_runners()
  local names = { 'tests::adds', 'example.com/calc.TestAdd/small', 'a.test.js::calc > adds up #2', 'gone' }
  local tests = { regressed = names, still_failing = {}, missing = {}, flaky = {} }
  local found = vim.tbl_map(function(item)
    return item.filename and vim.fn.fnamemodify(item.filename, ':t') .. ':' .. item.lnum or item.text
  end, require('px.failures').items({ repo = vim.fn.getcwd(), tests = tests }))
  equal(found, { 'lib.rs:2', 'a_test.go:2', 'a.test.js:2', 'regressed: gone' })
end

function scenarios.jobs()
  vim.cmd('PxJobs')
  await(buffer, 'The older job')
  assert(buffer():match('^%w+  failed .* The newer job\n%w+  passed .* The older job$'), buffer())
  vim.api.nvim_feedkeys('j\r', 'x', false)
  await(buffer, '## passed')
  assert(has(buffer(), '> The older job'), buffer())

  vim.cmd('bwipeout | PxWatch')
  await(buffer, '> The older job')
end

function scenarios.cancel_and_continue()
  vim.cmd('PxRun Fix add.')
  await(buffer, '- read_file calc.py')
  assert(px.status():match('^px running %$0%.%d+$'), px.status())
  vim.cmd('PxCancel')
  await(px.status, 'px stopped (cancelled)')
  vim.cmd('PxSend Go on.')
  await(px.status, 'px passed')
  equal({ count(buffer(), '> Fix add.'), count(buffer(), '> Go on.') }, { 1, 1 })
end

function scenarios.restart()
  vim.cmd('PxRun Fix add.')
  await(buffer, '- read_file calc.py')
  vim.fn.system({ vim.g.px_pxctl, 'daemon', 'stop' })
  await(px.status, 'px disconnected')
  vim.fn.writefile({}, vim.env.HOME .. '/restarted')
  vim.cmd('PxWatch')
  await(px.status, 'px passed')
  equal({ count(buffer(), '> Fix add.'), count(buffer(), '- read_file') }, { 1, 1 })
end

function scenarios.retry()
  vim.cmd('PxRun Fix add.')
  await(px.status, 'px passed')
  assert(has(buffer(), '- retrying') and has(buffer(), 'Second try') and not has(buffer(), 'First'), buffer())
end

function scenarios.mistakes()
  vim.cmd('PxDiff')
  await(notified, 'there is no current job')
  vim.g.px_socket = vim.env.HOME .. '/absent.sock'
  vim.cmd('PxJobs')
  await(notified, 'cannot connect to ')
  vim.g.px_socket = nil

  vim.env.LEGACY = 'caf\233'
  vim.cmd('PxJobs')
  await(notified, 'this repository has no jobs')
  px.run('caf\233')
  await(notified, 'not valid UTF-8')
  vim.cmd('PxWatch nosuchjob')
  await(notified, 'nosuchjob')
end

local ok, failure = xpcall(scenarios[vim.g.scenario], debug.traceback)
if not ok or vim.v.errmsg ~= '' then
  io.stderr:write(('%s\nerror: %s\nnotices: %s\n'):format(failure, vim.v.errmsg, notified()))
  vim.cmd('cquit')
end
vim.cmd('qall!')
