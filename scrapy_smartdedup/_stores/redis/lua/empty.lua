-- Forget a shard's seen keys and requests, and keep the shard.
redis.call('HDEL', KEYS[1], 'seen', 'buckets', 'layers', 'entries')
redis.call('HINCRBY', KEYS[1], 'changes', 1)
return redis.call('UNLINK', unpack(KEYS, 2))
