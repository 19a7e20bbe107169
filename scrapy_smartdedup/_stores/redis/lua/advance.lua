-- The generic cell rate algorithm's one step, on Redis's clock.
-- ARGV: step and tolerance, in microseconds. Returns whether it moved, and how far ahead it is.
return once(function()
  local time = redis.call('TIME')
  local now = time[1] * 1e6 + time[2]
  local ahead = math.max((tonumber(redis.call('GET', KEYS[1])) or now) - now, 0)
  if ahead + ARGV[1] > ARGV[2] + 1 then return {0, ahead} end
  ahead = ahead + ARGV[1]
  redis.call('SET', KEYS[1], string.format('%.0f', now + ahead), 'PX', string.format('%.0f', ahead / 1000 + 1))
  return {1, ahead}
end)
