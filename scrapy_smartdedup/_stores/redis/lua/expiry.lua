-- KEYS[3] holds when each key that can expire was last added.
local function mark(key, max_age)
  local is_new = add(key)
  if not max_age or max_age == '' then return is_new end
  local time = redis.call('TIME')
  local now = time[1] + time[2] / 1e6
  if (tonumber(redis.call('HGET', KEYS[3], key)) or 0) + max_age > now then return is_new end
  redis.call('HSET', KEYS[3], key, string.format('%.3f', now))
  return true
end
