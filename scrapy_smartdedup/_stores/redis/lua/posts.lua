-- Posts that expire: values in the hash KEYS[1], ends in the sorted set KEYS[2].
-- ARGV: verb, name, value, milliseconds to live or ''. To list, the name is a cursor.
local AT_ONCE = 1000 -- posts to list or to sweep, as Redis serves nobody else meanwhile
local verb, name = ARGV[1], ARGV[2]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function remove(one)
  redis.call('ZREM', KEYS[2], one)
  return redis.call('HDEL', KEYS[1], one)
end

-- Milliseconds; -1 for a post with no end, and 0 for one that has ended.
local function left(one)
  local ends = redis.call('ZSCORE', KEYS[2], one)
  return ends and math.max(ends - now, 0) or -1
end

for _, one in ipairs(redis.call('ZRANGEBYSCORE', KEYS[2], '-inf', now, 'LIMIT', 0, AT_ONCE)) do
  remove(one)
end

if verb == 'list' then
  local cursor, some = unpack(redis.call('HSCAN', KEYS[1], name, 'COUNT', AT_ONCE))
  local found = {}
  for i = 1, #some, 2 do found[#found + 1] = {some[i], some[i + 1], left(some[i])} end
  return {cursor, found}
end

return once(function()
  if left(name) == 0 then remove(name) end
  if verb == 'remove' then return remove(name) end
  if verb == 'add' and redis.call('HEXISTS', KEYS[1], name) == 1 then return 0 end
  redis.call('HSET', KEYS[1], name, ARGV[3])
  if ARGV[4] == '' then
    redis.call('ZREM', KEYS[2], name)
  else
    redis.call('ZADD', KEYS[2], string.format('%.0f', now + ARGV[4]), name)
  end
  return 1
end)
