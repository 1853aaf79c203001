--- Turns the names of failing tests into quickfix items.
local M = {}

local GROUPS = { { 'regressed', 'E' }, { 'still_failing', 'E' }, { 'missing', 'W' }, { 'flaky', 'W' } }

--- The first line that `git grep` finds, as a quickfix position.
---@return {filename: string, lnum: integer}?
local function grep(root, arguments)
  local command = { 'git', '-C', root, '-c', 'core.quotePath=false', 'grep', '--untracked', '--no-color', '-nI' }
  local found = vim.fn.systemlist(vim.list_extend(command, arguments))[1]
  local file, line = (vim.v.shell_error == 0 and found or ''):match('^(.-):(%d+):')
  return file and { filename = root .. '/' .. file, lnum = tonumber(line) }
end

--- Runners give names, not positions: `a/b.py::Class::test[1]`, `a.test.js::suite > title`,
--- `module::test`, `module.Class.test` or `example.com/pkg.TestName/case`.
local function locate(root, name)
  local file, rest = name:match('^(.-)::(.*)$')
  if not (file and vim.fn.filereadable(root .. '/' .. file) == 1) then
    file, rest = nil, name
  end
  local scope = ':(literal)' .. (file or '.')
  local identifier = not file and rest:match('%.(Test[%w_]*)/') or rest:gsub('%[.*', ''):match('[%w_]+$')
  local title = rest:gsub(' #%d+$', ''):gsub('.* > ', '')
  return identifier and grep(root, { '-wE', '(def|fn|func) ' .. identifier, '--', scope })
    or file and (grep(root, { '-F', '-e', title, '--', scope }) or { filename = root .. '/' .. file, lnum = 1 })
end

--- Positions are in the job's worktree while it has one. A test that cannot be found has only its name.
---@param session table
---@return table[]
function M.items(session)
  local items = {}
  for _, group in ipairs(GROUPS) do
    for _, name in ipairs(session.tests[group[1]]) do
      -- Each search blocks the editor, and a broken build can fail thousands of tests.
      local item = #items < 100 and locate(session.worktree or session.repo, name) or {}
      item.text, item.type = group[1]:gsub('_', ' ') .. ': ' .. name, group[2]
      items[#items + 1] = item
    end
  end
  return items
end

return M
