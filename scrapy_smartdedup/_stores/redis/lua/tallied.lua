-- The counts of the names in ARGV.
local counts = {}
for i, name in ipairs(ARGV) do counts[i] = redis.call('ZSCORE', KEYS[1], name) or 0 end
return counts
