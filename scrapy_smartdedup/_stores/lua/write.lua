-- A worker numbers its writes to a shard. So a write that is sent twice is done once, and if Redis
-- has lost some, the worker learns from where to send again.
-- ARGV: epoch, worker, number, verb, member, ... Returns the last number done, and the result.
local worker, number, verb, member = ARGV[2], tonumber(ARGV[3]), ARGV[4], ARGV[5]
local done = tonumber(redis.call('HGET', meta, worker)) or 0
if number ~= done + 1 then return {done, 1} end

local result = 1
if verb == 'push' then -- item, if_new, max_age
  if mark(string.sub(member, -8), ARGV[8]) or ARGV[7] ~= '1' then
    redis.call('HSET', items, member, ARGV[6])
    enqueue(member)
  else
    result = 0
  end
else
  local item = redis.call('HGET', items, member)
  if item then
    redis.call('ZREM', leases, member)
    redis.call('HDEL', items, member)
    dequeue(member)
    if verb == 'move' then -- the new member
      redis.call('HSET', items, ARGV[6], item)
      enqueue(ARGV[6])
    end
  end
end
-- Last, as Redis does not roll back: a write that failed must not count as done.
redis.call('HSET', meta, worker, number)
return {number, result}
