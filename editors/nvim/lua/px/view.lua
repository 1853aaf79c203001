--- The plugin's read-only buffers.
local api = vim.api

local M = {}

local buffers = {} ---@type table<string, integer>

--- Shows the buffer `px://NAME`, in a split unless a window already has it.
---@param name string
---@param filetype string
---@param id string? The job that commands given in this buffer are about.
---@return integer buffer
function M.open(name, filetype, id)
  local buffer = buffers[name]
  if not (buffer and api.nvim_buf_is_loaded(buffer)) then
    if buffer and api.nvim_buf_is_valid(buffer) then
      api.nvim_buf_delete(buffer, { force = true })
    end
    buffer = api.nvim_create_buf(false, true)
    buffers[name] = buffer
    api.nvim_buf_set_name(buffer, 'px://' .. name)
    vim.b[buffer].px_id = id
    vim.bo[buffer].undolevels = -1
    vim.bo[buffer].modifiable = false
    vim.bo[buffer].filetype = filetype
  end
  if vim.fn.win_gotoid(vim.fn.bufwinid(buffer)) == 0 then
    vim.cmd('botright sbuffer ' .. buffer)
  end
  return buffer
end

--- Replaces the lines from `first` (counted from 0) to the end.
---@param buffer integer
---@param first integer
---@param text string
function M.write(buffer, first, text)
  vim.bo[buffer].modifiable = true
  api.nvim_buf_set_lines(buffer, first, -1, false, vim.split(text, '\n', { plain = true }))
  vim.bo[buffer].modifiable = false
end

--- Continues the last line. Windows whose cursor was on it follow.
---@param buffer integer
---@param text string
function M.append(buffer, text)
  local last = api.nvim_buf_line_count(buffer)
  local following = vim.tbl_filter(function(window)
    return api.nvim_win_get_cursor(window)[1] == last
  end, vim.fn.win_findbuf(buffer))
  M.write(buffer, last - 1, api.nvim_buf_get_lines(buffer, -2, -1, true)[1] .. text)
  for _, window in ipairs(following) do
    api.nvim_win_set_cursor(window, { api.nvim_buf_line_count(buffer), 0 })
  end
end

return M
