-- The files of this directory, joined in order, are one script. It applies a
-- store.Batch, which wire.go encodes, and repeats the arithmetic of package
-- budget. The conformance tests hold the two together.
--
-- This part reads the batch, and ends early if it must not be applied.
-- Times are in microseconds since 1970, which Lua's numbers hold exactly.
--
-- Every run makes each function that it passes anew, so those that few batches
-- need are made where they are needed. Records are arrays, which are quicker than
-- tables with names, and script.go writes each CONSTANT's number in its place.

local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max
local insert, remove, format = table.insert, table.remove, string.format

-- miniredis has no MessagePack, but its JSON keeps every digit too.
local msgpack = rawget(_G, 'cmsgpack')
local encode, decode = msgpack and msgpack.pack or cjson.encode, msgpack and msgpack.unpack or cjson.decode

local EPOCH_KEY, REPLICAS_KEY, INFO_KEY, ANSWER_KEY = 1, 2, 3, 4 -- the budgets' keys follow
local LIVE = 10e6 -- how long a silent replica is still counted

local SHAPE, SIZE, RATE, PERIOD, ON_CLOCK = 1, 2, 3, 4, 5 -- a limit; the rate is in units a microsecond
local LIMIT, UNITS, RESERVE, PRIORITY, TERM, ENDS, PROBE, NO_LINE, MORE = 1, 2, 3, 4, 5, 6, 7, 8, 9 -- a want: a store.Draw, less its key

local replica, serial, knownEpoch, keep, limits, wants, claims, updates, rules = unpack(cjson.decode(ARGV[1]))
local time = redis.call('TIME')
local clock = time[1] * 1e6 + time[2]

local MAX_UNPACK = 1000 -- Lua's stack is small
local size = #KEYS < MAX_UNPACK and #KEYS or MAX_UNPACK
local stored = redis.call('MGET', unpack(KEYS, 1, size))
for k = MAX_UNPACK + 1, #KEYS do stored[k] = redis.call('GET', KEYS[k]) end

local SERIAL, STAMP = 1, 2 -- of an answer
local last = stored[ANSWER_KEY] and decode(stored[ANSWER_KEY])
if last then -- a client repeats a command whose reply it has lost
  if last[SERIAL] == serial then return last end
  if last[SERIAL] > serial then return redis.error_reply('TRYAGAIN this batch was overtaken') end
end

-- The info is what is seldom needed of a destination: its unnamed rules, its lifts
-- of pauses, and the last reading of a clock that has been set back.
local RULES, LIFTS, LIFT_COUNT, LAST_PAUSE_END, READING = 1, 2, 3, 4, 5
local info = stored[INFO_KEY] and decode(stored[INFO_KEY]) or {{}, {}, 0, 0}

-- Time never goes back, and runs on at the clock's pace: see reading.at in package ledger.
local now = clock
local setBack = info[READING] or last and last[STAMP] > clock
if setBack then
  local thenNow, thenClock = unpack(info[READING] or {clock, clock})
  now = max(clock, last and last[STAMP] or 0, thenNow + min(max(0, clock - thenClock), thenNow - clock))
  info[READING] = now > clock and {now, clock} or nil
end

local function writeInfo()
  local life = info[RULES][1] and 400 * 86400 or 26 * 3600 -- store.RulesLife, or longer than any lift
  redis.call('SETEX', KEYS[INFO_KEY], format('%.0f', life + max(0, info[LAST_PAUSE_END] - now) / 1e6), encode(info))
end
if setBack then writeInfo() end

for i = 1, #wants do
  local want = wants[i] -- it comes with its limit's index, and the grain that its end is rounded to
  want[LIMIT], want[ENDS] = limits[want[LIMIT]] or false, ceil((now + want[TERM]) / want[ENDS]) * want[ENDS]
end

local epoch = tonumber(stored[EPOCH_KEY]) or now
local REPLICAS, RANK, RENUMBERED = 4, 5, 7
local answer = {serial, now, epoch, 0, 0, info[LIFT_COUNT], 0, nil} -- with room for a lone result
if keep > 0 or not stored[EPOCH_KEY] then
  local function whole(n) return format('%.0f', n) end -- Lua itself would keep 14 digits
  redis.call('SET', KEYS[EPOCH_KEY], whole(epoch), 'PX', whole(max(keep, redis.call('PTTL', KEYS[EPOCH_KEY]), 3600e3)))

  -- Count this replica in, and find its rank.
  local key = KEYS[REPLICAS_KEY]
  redis.call('ZREMRANGEBYSCORE', key, '-inf', whole(now - LIVE))
  redis.call('ZADD', key, whole(now), whole(replica))
  redis.call('PEXPIRE', key, LIVE / 1e3)
  answer[REPLICAS] = redis.call('ZCARD', key)
  if answer[REPLICAS] > 64 then -- too many to read each second
    answer[RANK] = replica % answer[REPLICAS]
  else
    for _, other in ipairs(redis.call('ZRANGE', key, 0, -1)) do
      if tonumber(other) < replica then answer[RANK] = answer[RANK] + 1 end
    end
  end
end
if knownEpoch ~= 0 and knownEpoch ~= epoch then return answer end
