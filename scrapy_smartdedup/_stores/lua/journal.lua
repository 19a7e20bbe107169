-- A sorted set of entries, each scored by its number and led by it and a space.
-- ARGV: verb, number, entry or ''.
local number, entry = ARGV[2], ARGV[3]
if ARGV[1] == 'compact' then
  if redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', number) > 0 then
    redis.call('ZADD', KEYS[1], number, number .. ' ' .. entry)
  end
  return {}
end
if entry ~= '' then
  local next = (tonumber(redis.call('ZRANGE', KEYS[1], -1, -1, 'WITHSCORES')[2]) or 0) + 1
  redis.call('ZADD', KEYS[1], next, next .. ' ' .. entry)
end
return redis.call('ZRANGEBYSCORE', KEYS[1], '(' .. number, '+inf')
