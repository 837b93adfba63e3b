-- Pauses. Nothing lists the paused budgets, so a lift of many is only noted, and
-- each pause is checked against the lifts that came after it.

-- A pause's entry in its budget, or a lift's in the info. COUNT is the count of
-- lifts at that time. A pause from the first release has no entry, and lasts 25
-- hours at most.
local HOST, RULE, COUNT, DOUBTFUL = 1, 2, 4, 5

local function pauseEntry(b) return b[PEERS] ~= 0 and b[PEERS][PAUSES] and b[PEERS][PAUSES][1] end

-- doubt returns 1 if a budget's pause is doubtful, and otherwise 0.
local function doubt(b) return pauseEntry(b) and pauseEntry(b)[DOUBTFUL] or 0 end

-- pauseLeft returns how long a budget is still paused for.
local function pauseLeft(b)
  if b[PAUSED_UNTIL] <= now then return 0 end
  local pause = pauseEntry(b)
  for _, lift in ipairs(readInfo()[LIFTS]) do
    if lift[EXPIRY] > now and (not pause or lift[COUNT] > pause[COUNT] and
        (lift[HOST] == 0 or lift[HOST] == pause[HOST]) and (lift[RULE] == 0 or lift[RULE] == pause[RULE])) then
      return 0
    end
  end
  return b[PAUSED_UNTIL] - now
end

local function pause(b, wait, host, rule, doubtful)
  local n, left = readInfo(), pauseLeft(b)
  if b[PEERS] == 0 then b[PEERS] = {{}, {}} end
  if wait > 0 then
    local longer, certain = max(left, wait), max(doubt(b) == 0 and left or 0, doubtful == 0 and wait or 0)
    local ends = now + longer
    b[PAUSED_UNTIL], b[PEERS][PAUSES] = ends, {{host, rule, ends, n[LIFT_COUNT], certain < longer / 2 and 1 or 0}}
    n[LAST_PAUSE_END] = max(n[LAST_PAUSE_END], ends)
  else
    b[PAUSED_UNTIL], b[PEERS][PAUSES] = 0, nil
    if left > 0 then n[LIFT_COUNT] = n[LIFT_COUNT] + 1 end
  end
  writeInfo()
end

local function lift(host, rule)
  local n = readInfo()
  local lifts = n[LIFTS]
  for i = #lifts, 1, -1 do
    if lifts[i][EXPIRY] <= now or lifts[i][HOST] == host and lifts[i][RULE] == rule then remove(lifts, i) end
  end
  n[LIFT_COUNT] = n[LIFT_COUNT] + 1
  insert(lifts, {host, rule, max(n[LAST_PAUSE_END], now + 25 * 3600e6), n[LIFT_COUNT]})
  writeInfo()
end
