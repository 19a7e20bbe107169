-- Seen keys in a chain of Bloom filters, laid end to end in one string and sized as in bloom.py.
-- The meta hash gives the first layer's `capacity` and `error_rate`.
local function layers(extra)
  local state = redis.call('HMGET', meta, 'capacity', 'error_rate', 'seen')
  local capacity, rate = tonumber(state[1]), tonumber(state[2]) / 2
  local left, start, all = (tonumber(state[3]) or 0) + extra, 0, {}
  repeat
    local hashes = math.ceil(-math.log(rate) / math.log(2))
    local slice = math.ceil(-capacity * math.log(rate) / math.log(2) ^ 2 / hashes) + 8
    all[#all + 1] = {start = start, hashes = hashes, slice = slice, is_empty = left == 1}
    left, start, capacity, rate = left - capacity, start + hashes * slice, capacity * 2, rate / 2
  until left <= 0
  return all
end

local function bitfield(key, layer, verb, value)
  local words, digest = {}, ''
  for i = 0, layer.hashes - 1 do
    if i % 4 == 0 then digest = redis.sha1hex(key .. layer.start .. ' ' .. i) end
    local hash = tonumber(string.sub(digest, i % 4 * 10 + 1, i % 4 * 10 + 8), 16)
    words[#words + 1], words[#words + 2] = verb, 'u1'
    words[#words + 1] = string.format('%d', layer.start + i * layer.slice + hash % layer.slice)
    words[#words + 1] = value
  end
  return redis.call(value and 'BITFIELD' or 'BITFIELD_RO', KEYS[2], unpack(words))
end

local function has(key)
  for _, layer in ipairs(layers(0)) do
    if math.min(unpack(bitfield(key, layer, 'GET'))) == 1 then return true end
  end
  return false
end

local function add(key)
  if has(key) then return false end
  local all = layers(1)
  local last = all[#all]
  if last.is_empty then -- take the room at once: a string that grows in steps takes double
    local size = last.start + last.hashes * last.slice
    if size >= 2 ^ 32 then
      error('the Bloom filter cannot grow further: begin a job with a higher SMART_DEDUP_BLOOM_CAPACITY')
    end
    redis.call('SETBIT', KEYS[2], string.format('%d', size), 0)
    redis.call('HSET', meta, 'layers', #all)
  end
  bitfield(key, last, 'SET', '1')
  redis.call('HINCRBY', meta, 'seen', 1)
  return true
end
