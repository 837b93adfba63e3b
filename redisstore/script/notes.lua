-- A script of its own, which applies a batch of store.Note. For each key, ARGV has
-- the old value, the new one, and the milliseconds to keep that. '' is no value.

local values, unchanged = {}, true
for k, key in ipairs(KEYS) do
  values[k] = redis.call('GET', key) or ''
  unchanged = unchanged and values[k] == ARGV[3 * k - 2]
end
for k, key in ipairs(KEYS) do
  local new = ARGV[3 * k - 1]
  if unchanged and new ~= '' then
    redis.call('SET', key, new, 'PX', ARGV[3 * k])
    values[k] = new
  end
end
return values
