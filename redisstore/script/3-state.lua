-- Loading and saving budgets. Throughout, k is a budget's index in KEYS.

-- Large limits round their terms up, so that a log has a few hundred pairs at most.

local BUCKET, COUNTER, SLOTS = 1, 3, 4 -- shapes; 2 is a plain window

-- A budget is an array, whose layout must not change. It starts with the SHAPE that
-- it was last kept as, or 0.
local PAUSED_UNTIL = 2
local DEFICIT, DATED = 3, 4 -- a bucket's missing units, and as of when
local FULL_AT = 5 -- when it was last known to be full
local PEERS = 6 -- 0, or two or three lists
local LOG = 7 -- from here on, pairs of an end of term and units, in order

-- The lists are the places in line, the holders of slots, and the one entry of its pause.
local LINE, HOLDERS, PAUSES = 1, 2, 3
local WHO, EXPIRY = 1, 3 -- a peer, which has its UNITS between them

-- By k. They are made at their full size, since growing them is slow.
local none = {}
local budgets, dirty = {unpack(none, 1, size)}, {unpack(none, 1, size)}
local logged = {unpack(none, 1, size)} -- the sum of the budget's log
local openedWith = {unpack(none, 1, size)} -- a limit

-- charge adds units to a bucket's deficit, after the refill up to date.
local function charge(b, rate, date, units)
  local deficit = b[DEFICIT]
  if date > b[DATED] then
    deficit = deficit - rate * (date - b[DATED])
    b[DATED] = date
    if deficit <= 0 then deficit, b[FULL_AT] = 0, date end
  end
  b[DEFICIT] = deficit + units > 0 and deficit + units or 0
end

-- append logs units whose term has the given end.
local function append(k, ends, units)
  local b = budgets[k]
  local i = #b - 1
  while i >= LOG and b[i] > ends do i = i - 2 end
  if i >= LOG and b[i] == ends then
    b[i + 1] = b[i + 1] + units
  elseif not b[i + 2] then
    b[i + 2] = ends
    b[i + 3] = units
  else
    insert(b, i + 2, ends)
    insert(b, i + 3, units)
  end
  logged[k] = logged[k] + units
end

-- dropExpiredPeers returns when the last of the others expires, or 0.
local function dropExpiredPeers(b)
  local last = 0
  for _, list in ipairs(b[PEERS]) do
    for i = #list, 1, -1 do
      local expiry = list[i][EXPIRY]
      if expiry <= now then
        remove(list, i)
      elseif expiry > last then
        last = expiry
      end
    end
  end
  return last
end

-- ownHolding returns this replica's entry among the holders of slots, which it joins if need be.
local function ownHolding(b)
  if b[PEERS] == 0 then b[PEERS] = {{}, {}} end
  local list = b[PEERS][HOLDERS]
  for _, peer in ipairs(list) do
    if peer[WHO] == replica then return peer end
  end
  insert(list, {replica, 0, 0})
  return list[#list]
end

-- endTerms takes out of the log what has come to the end of its term. A window
-- then has the units back, and a bucket starts to refill them.
local function endTerms(k, rate)
  local b = budgets[k]
  local i, last = LOG, #b
  while i < last and b[i] <= now do
    if b[SHAPE] == BUCKET then charge(b, rate, b[i], b[i + 1]) else b[DEFICIT] = 0 end
    logged[k] = logged[k] - b[i + 1]
    i = i + 2
  end
  for j = LOG, last do b[j] = b[j + i - LOG] end
end

-- open returns a budget, brought up to date under a limit if there is one.
local function open(k, limit)
  local b = budgets[k]
  if not b then
    b = stored[k] and decode(stored[k]) or {0, 0, 0, 0, 0, 0, nil, nil} -- with room for a charge
    local sum = 0
    for i = LOG + 1, #b, 2 do sum = sum + b[i] end
    if b[PEERS] ~= 0 then dropExpiredPeers(b) end
    budgets[k], logged[k] = b, sum
  end
  if not limit or openedWith[k] == limit then return b end
  openedWith[k] = limit
  if b[LOG] and b[LOG] <= now then endTerms(k, limit[RATE]) end
  local was, shape = b[SHAPE], limit[SHAPE]
  if was ~= shape and shape ~= SLOTS then
    -- Carry what is spent from a bucket to a window, or the other way. During a
    -- rolling deploy that happens to and fro, so a window remembers the deficit
    -- that it took over, which goes on refilling if it is handed back.
    if was ~= 0 and (was == BUCKET or shape == BUCKET) then
      charge(b, limit[RATE], now, shape == BUCKET and max(0, logged[k] - ceil(b[DEFICIT])) or logged[k])
      b[DEFICIT] = min(b[DEFICIT], limit[SIZE])
      for j = #b, LOG, -1 do b[j] = nil end
      logged[k], dirty[k] = 0, true
      if shape ~= BUCKET and b[DEFICIT] > 0 then
        append(k, now + limit[PERIOD] * (shape == COUNTER and 2 or 1), ceil(b[DEFICIT]))
      end
    end
    b[SHAPE] = shape
  end
  return b
end

local LONGEST_LIFE = 2e15
local lastSeconds, lastSecondsText -- a batch's budgets tend to live alike, and writing a number is slow

-- save stores a budget until it is fully refilled.
local function save(k)
  local b, limit = budgets[k], openedWith[k]
  local ends = #b > LOG and b[#b - 1] or 0
  if b[SHAPE] == BUCKET then
    if limit and limit[SHAPE] == BUCKET then
      ends = (ends > b[DATED] and ends or b[DATED]) + (b[DEFICIT] + logged[k]) / limit[RATE]
    else
      ends = now + redis.call('PTTL', KEYS[k]) * 1e3
    end
  end
  if b[PEERS] ~= 0 then
    local last = dropExpiredPeers(b)
    if last == 0 then b[PEERS] = 0 end
    ends = max(ends, last)
  end
  local life = max(ends, now, b[PAUSED_UNTIL]) - now
  local seconds = life < LONGEST_LIFE and (life - life % 1e6) / 1e6 + 2 or LONGEST_LIFE / 1e6
  if seconds ~= lastSeconds then lastSeconds, lastSecondsText = seconds, format('%.0f', seconds) end
  redis.call('SETEX', KEYS[k], lastSecondsText, encode(b))
end
