-- A member of the queue is its lane, a zero byte and its order. All scores are 0, so members sort
-- by their bytes. Leases are scored by their end, on the shard's own clock.
local queue, items, leases, counts = KEYS[4], KEYS[5], KEYS[6], KEYS[7]

local function lane_of(member)
  return string.sub(member, 1, string.find(member, '\0', 1, true) - 1)
end

local function enqueue(member)
  if redis.call('ZADD', queue, 0, member) == 1 then redis.call('HINCRBY', counts, lane_of(member), 1) end
  redis.call('HINCRBY', meta, 'changes', 1)
end

local function dequeue(member)
  if redis.call('ZREM', queue, member) == 1 and redis.call('HINCRBY', counts, lane_of(member), -1) == 0 then
    redis.call('HDEL', counts, lane_of(member))
  end
  redis.call('HINCRBY', meta, 'changes', 1)
end

local function first(lane, count)
  return redis.call('ZRANGEBYLEX', queue, '[' .. lane .. '\0', '(' .. lane .. '\1', 'LIMIT', 0, count)
end

local function clock()
  return tonumber(redis.call('HGET', meta, 'clock')) or 0
end
