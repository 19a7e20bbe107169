-- Begin a shard, unless it holds what is left of another job. ARGV: epoch, more fields and values.
local epoch = redis.call('HGET', KEYS[1], 'epoch')
if epoch ~= ARGV[1] and (epoch or redis.call('EXISTS', unpack(KEYS, 2)) > 0) then
  return redis.error_reply('EVICTED description')
end
return redis.call('HSET', KEYS[1], 'epoch', unpack(ARGV))
