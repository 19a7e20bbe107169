-- A member of the queue is its lane, a zero byte and its order. All scores are 0, so members sort
-- by their bytes. Leases are scored by their end, on the shard's own clock.
local queue, items, leases = KEYS[4], KEYS[5], KEYS[6]

-- Each item is either queued or on lease, unless Redis has dropped one of the three keys.
local entries, queued = redis.call('HLEN', items), redis.call('ZCARD', queue)
local leased = redis.call('ZCARD', leases)
if entries < queued or entries > queued + leased or entries == 0 and (stored[3] or '0') ~= '0' then
  return redis.error_reply('EVICTED queue')
end

local function first(lane, count)
  return redis.call('ZRANGEBYLEX', queue, '[' .. lane .. '\0', '(' .. lane .. '\1', 'LIMIT', 0, count)
end

local function size(lane)
  return redis.call('ZLEXCOUNT', queue, '[' .. lane .. '\0', '(' .. lane .. '\1')
end

-- The member that is a given fraction of the way into a lane, if it has any.
local function member_at(lane, fraction)
  local head = first(lane, 1)[1]
  if not head then return end
  local rank = redis.call('ZRANK', queue, head) + math.floor(fraction * size(lane))
  return redis.call('ZRANGE', queue, rank, rank)[1]
end

local function clock()
  return tonumber(redis.call('HGET', meta, 'clock')) or 0
end
