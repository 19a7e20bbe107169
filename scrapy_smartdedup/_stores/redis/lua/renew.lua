-- ARGV: epoch, longest tick, lease seconds, the members in hand.
-- The shard's clock runs only while workers reach it, so an outage ends no lease.
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
local since = now - (tonumber(redis.call('HGET', meta, 'beat')) or now)
local running = clock() + math.max(0, math.min(since, tonumber(ARGV[2])))
redis.call('HSET', meta, 'beat', string.format('%.3f', now), 'clock', string.format('%.3f', running))
-- XX: the worker may have put a request back since it made this list.
for i = 4, #ARGV do redis.call('ZADD', leases, 'XX', running + ARGV[3], ARGV[i]) end
for _, member in ipairs(redis.call('ZRANGEBYSCORE', leases, '-inf', running, 'LIMIT', 0, 1000)) do
  redis.call('ZREM', leases, member)
  redis.call('ZADD', queue, 0, member)
  redis.call('HINCRBY', meta, 'changes', 1)
end
return 1
