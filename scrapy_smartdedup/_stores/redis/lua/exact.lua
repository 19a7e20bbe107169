-- Seen keys, eight bytes each, packed into the fields of a hash that grows by linear hashing.
local BUCKET = 32 -- keys to a field, on average: fewer cost more memory, and more cost time

local function locate(key)
  local state = redis.call('HMGET', meta, 'buckets', 'seen')
  local buckets, span = tonumber(state[1]) or 1, 1
  while span <= buckets do span = span * 2 end
  local field = struct.unpack('<I4', key) % span
  if field >= buckets then field = field - span / 2 end
  local bucket = redis.call('HGET', KEYS[2], field) or ''
  local at = string.find(bucket, key, 1, true)
  while at and at % 8 ~= 1 do at = string.find(bucket, key, at + 1, true) end
  return at, field, bucket, buckets, span, tonumber(state[2]) or 0
end

local function has(key)
  return locate(key) ~= nil
end

local function add(key)
  local at, field, bucket, buckets, span, count = locate(key)
  if at then return false end
  redis.call('HSET', KEYS[2], field, bucket .. key)
  redis.call('HINCRBY', meta, 'seen', 1)
  if count >= BUCKET * buckets then
    local old = buckets - span / 2
    local keys, stay, go = redis.call('HGET', KEYS[2], old) or '', {}, {}
    for i = 1, #keys, 8 do
      local half = struct.unpack('<I4', keys, i) % span == old and stay or go
      half[#half + 1] = string.sub(keys, i, i + 7)
    end
    redis.call('HSET', KEYS[2], old, table.concat(stay), buckets, table.concat(go))
    redis.call('HSET', meta, 'buckets', buckets + 1)
  end
  return true
end
