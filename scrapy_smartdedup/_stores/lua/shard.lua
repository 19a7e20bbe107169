-- Every script on a shard begins here. KEYS[1] is its meta hash and ARGV[1] the job's epoch.
local meta = KEYS[1]
if redis.call('HGET', meta, 'epoch') ~= ARGV[1] then
  return redis.error_reply('EMPTIED the shard does not hold this job')
end
