-- A worker's writes to a shard, and then the entries that it wants on lease.
-- It numbers its writes, so if Redis has lost some, it learns from where to send again.
-- ARGV: epoch, worker, the first write's number, how many writes, how many entries may change
-- lanes, lease seconds; four values for each write; then a lane and a count for each want.
-- Returns the last number done, a digit for each write done (0: its key was seen), the members
-- leased, their items, and the first member left in each wanted lane.
local worker, number, movable = ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[5])
local wants = 7 + 4 * ARGV[4]

local function put(member, item)
  redis.call('HSET', items, member, item)
  redis.call('ZADD', queue, 0, member)
end

local function remove(member)
  redis.call('ZREM', leases, member)
  redis.call('ZREM', queue, member)
  redis.call('HDEL', items, member)
end

local function move(old, new)
  local item = redis.call('HGET', items, old)
  if item then
    remove(old)
    put(new, item)
  end
end

-- Returns the write's digit, or nothing if it is not complete.
local function write(verb, subject, value, figure)
  if verb == 'finish' then
    remove(subject)
  elseif verb == 'ask' then
    if has(subject) then return 0 end
  elseif verb == 'move' then
    move(subject, value)
  elseif verb == 'move_one' then
    local old = member_at(subject, figure)
    if old then move(old, value .. string.sub(old, #subject + 1)) end
  elseif verb == 'move_lane' or verb == 'drop_lane' then
    for _, old in ipairs(first(subject, movable)) do
      if verb == 'drop_lane' then remove(old) else move(old, value .. string.sub(old, #subject + 1)) end
      movable = movable - 1
    end
    if movable == 0 then return end
  elseif verb == 'put' or mark(string.sub(subject, -8), figure) then
    put(subject, value)
  else
    return 0
  end
  return 1
end

local reply = once(function()
  local done, digits, members = tonumber(redis.call('HGET', meta, worker)) or 0, {}, {}
  if number ~= done + 1 then return {done, '', members} end
  -- First, as a full Redis refuses a script only at its first write, and only one that adds.
  redis.call('HINCRBY', meta, 'changes', 1)
  for at = 7, wants - 1, 4 do
    local digit = write(unpack(ARGV, at, at + 3))
    if not digit then break end
    digits[#digits + 1] = digit
  end
  -- Last, as Redis does not roll back: a write that failed must not count as done.
  redis.call('HSET', meta, worker, done + #digits, 'entries', redis.call('HLEN', items))
  local ends = clock() + ARGV[6]
  for at = wants, #ARGV, 2 do
    for _, member in ipairs(first(ARGV[at], ARGV[at + 1])) do
      redis.call('ZADD', leases, ends, member)
      redis.call('ZREM', queue, member)
      members[#members + 1] = member
    end
  end
  return {done + #digits, table.concat(digits), members}
end)

local found, heads = {}, {}
for at, member in ipairs(reply[3]) do found[at] = redis.call('HGET', items, member) end
for at = wants, #ARGV, 2 do heads[#heads + 1] = first(ARGV[at], 1)[1] or '' end
return {reply[1], reply[2], reply[3], found, heads}
