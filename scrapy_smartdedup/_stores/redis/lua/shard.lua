-- Every script on a shard begins here. KEYS[1] is its meta hash and ARGV[1] the job's epoch.
local meta = KEYS[1]
local stored = redis.call('HMGET', meta, 'epoch', 'seen', 'entries')
if stored[1] ~= ARGV[1] then return redis.error_reply('EMPTIED the shard does not hold this job') end
if stored[2] and redis.call('EXISTS', KEYS[2]) == 0 then return redis.error_reply('EVICTED seen') end
