-- ARGV: epoch, key, and max_age if it can expire.
return once(function() return mark(ARGV[2], ARGV[3]) and 1 or 0 end)
