-- A sorted set of entries, each scored by its number and led by "NUMBER.WRITER ".
-- ARGV: verb, number, entry or '', writer.
local number, entry, writer = ARGV[2], ARGV[3], ARGV[4]
local function row(at) return at .. '.' .. writer .. ' ' .. entry end

if ARGV[1] == 'compact' then
  if redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', number) > 0 then
    redis.call('ZADD', KEYS[1], number, row(number))
  end
  return {}
end
local rows = redis.call('ZRANGEBYSCORE', KEYS[1], '(' .. number, '+inf')
if entry == '' then return rows end
-- A writer that lost the reply sends its entry again, and gets the same reply.
for at, found in ipairs(rows) do
  if found == row(string.match(found, '^%d+')) then
    while rows[at + 1] do table.remove(rows) end
    return rows
  end
end
-- Above all that the writer has read, even if Redis has lost some of that.
local last = math.max(tonumber(redis.call('ZRANGE', KEYS[1], -1, -1, 'WITHSCORES')[2]) or 0, number)
rows[#rows + 1] = row(last + 1)
redis.call('ZADD', KEYS[1], last + 1, rows[#rows])
return rows
