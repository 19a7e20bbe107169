-- ARGV: epoch, lane, a fraction below 1. Returns the lane's size, and the member and item so far in.
local member = member_at(ARGV[2], ARGV[3])
if not member then return {0} end
return {size(ARGV[2]), member, redis.call('HGET', items, member)}
