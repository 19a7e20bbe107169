-- ARGV: epoch, key.
return has(ARGV[2]) and 1 or 0
