-- Posts that expire: values in the hash KEYS[1], ends in the sorted set KEYS[2].
-- ARGV: verb, name, value, milliseconds to live or ''.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
for _, name in ipairs(redis.call('ZRANGEBYSCORE', KEYS[2], '-inf', now)) do
  redis.call('HDEL', KEYS[1], name)
  redis.call('ZREM', KEYS[2], name)
end

local verb, name = ARGV[1], ARGV[2]
if verb == 'list' then
  local all, found = redis.call('HGETALL', KEYS[1]), {}
  for i = 1, #all, 2 do
    local ends = redis.call('ZSCORE', KEYS[2], all[i])
    found[#found + 1] = {all[i], all[i + 1], ends and ends - now or -1}
  end
  return found
end
if verb == 'remove' then
  redis.call('ZREM', KEYS[2], name)
  return redis.call('HDEL', KEYS[1], name)
end
if verb == 'add' and redis.call('HEXISTS', KEYS[1], name) == 1 then return 0 end
redis.call('HSET', KEYS[1], name, ARGV[3])
if ARGV[4] == '' then
  redis.call('ZREM', KEYS[2], name)
else
  redis.call('ZADD', KEYS[2], string.format('%.0f', now + ARGV[4]), name)
end
return 1
