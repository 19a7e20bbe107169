-- ARGV: epoch, worker, and a prefix if lanes are wanted.
-- Returns changes, leases and the worker's last write, then each lane's first member and size.
local state = redis.call('HMGET', meta, 'changes', ARGV[2])
local found = {tonumber(state[1]) or 0, redis.call('ZCARD', leases), tonumber(state[2]) or 0}
if ARGV[3] then
  local sizes = redis.call('HGETALL', counts)
  for i = 1, #sizes, 2 do
    if string.sub(sizes[i], 1, #ARGV[3]) == ARGV[3] then
      found[#found + 1] = first(sizes[i], 1)[1]
      found[#found + 1] = tonumber(sizes[i + 1])
    end
  end
end
return found
