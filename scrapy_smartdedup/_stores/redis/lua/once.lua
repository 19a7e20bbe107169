-- A client that loses a reply may send its call again. The reply is kept for a minute in the last
-- key, with the call's number from the last argument, so that the work is done only once.
-- Work that changed nothing returns 0.
local receipt, call = table.remove(KEYS), table.remove(ARGV)

local function once(work)
  local answered, reply = cmsgpack.unpack(redis.call('GET', receipt) or '')
  if answered == call then return reply end
  reply = work()
  if reply ~= 0 then redis.call('SET', receipt, cmsgpack.pack(call, reply), 'EX', 60) end
  return reply
end
