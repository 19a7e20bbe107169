-- ARGV: epoch, lane, lease seconds. Returns the member, its item and the lane's next member.
local members = first(ARGV[2], 2)
if not members[1] then return {} end
redis.call('ZADD', leases, clock() + ARGV[3], members[1])
dequeue(members[1])
return {members[1], redis.call('HGET', items, members[1]), members[2]}
