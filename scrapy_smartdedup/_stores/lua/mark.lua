-- ARGV: epoch, key, max_age.
return mark(ARGV[2], ARGV[3]) and 1 or 0
