-- ARGV: milliseconds to live or '', then names and counts. Returns the names' totals.
return once(function()
  local totals = {}
  for i = 2, #ARGV, 2 do
    totals[#totals + 1] = redis.call('ZINCRBY', KEYS[1], ARGV[i + 1], ARGV[i])
  end
  if ARGV[1] ~= '' then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
  return totals
end)
