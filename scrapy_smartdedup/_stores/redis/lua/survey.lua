-- ARGV: epoch, worker, a prefix of lanes, the lane to go on after or '', how many lanes to list.
-- Returns the count of changes, the leases, the worker's last write, the entries that wait under
-- the prefix, and each listed lane's first member and size.
local state = redis.call('HMGET', meta, 'changes', ARGV[2])
local from, to = '[' .. ARGV[3], '(' .. ARGV[3] .. '\255'
local waiting, lanes = redis.call('ZLEXCOUNT', queue, from, to), {}
if ARGV[4] ~= '' then from = '[' .. ARGV[4] .. '\1' end
for at = 1, tonumber(ARGV[5]) do
  local member = redis.call('ZRANGEBYLEX', queue, from, to, 'LIMIT', 0, 1)[1]
  if not member then break end
  local lane = string.sub(member, 1, string.find(member, '\0', 1, true) - 1)
  lanes[at], from = {member, size(lane)}, '[' .. lane .. '\1'
end
return {tonumber(state[1]) or 0, leased, tonumber(state[2]) or 0, waiting, lanes}
