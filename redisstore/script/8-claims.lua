-- The claims, and the answer. A claim is its patience, its number of draws, and
-- then each draw's key and want.

local PEEK = -1 -- less its patience, as a claim's patience
local UNCHECKED = -1 -- as a reserve
local GRANTED, DENIED, PAUSED, BEHIND = 0, 1, 2, 3

local LONGEST_WAIT, DEEPEST_DEBT = 3e15, -1e18 -- so that the answer fits Go's integers

-- By budget, the want of the claim that waits for it. Later claims must not
-- overtake that one, unless they are more urgent or may dig deeper.
local awaited = {}

-- judge returns the outcome of a claim, the draw that is the reason, the wait, and
-- whether a pause is doubtful.
local function judge(first, last, peek)
  local outcome, reason, longest, doubtful, behind = GRANTED, first, 0, 0, nil
  for d = first, last, 2 do
    local k, want = claims[d], wants[claims[d + 1]]
    local limit, reserve = want[LIMIT], want[RESERVE]
    local b = open(k, limit)
    if limit and reserve ~= UNCHECKED then
      local earlier = awaited[k]
      if earlier and reserve >= earlier[RESERVE] and want[PRIORITY] <= earlier[PRIORITY] and not peek then
        behind = d
      else
        local need = want[UNITS] + reserve
        local wait = b[PEERS] ~= 0 and lines().wait(k, want) or waitFor(k, limit, need < limit[SIZE] and need or limit[SIZE])
        if wait ~= 0 and (outcome == GRANTED or wait > longest) then outcome, reason, longest = DENIED, d, wait end
      end
    end
    if b[PAUSED_UNTIL] > now and not want[PROBE] then
      local aboutUnitsOnly = peek and limit and want[TERM] == 0
      local paused, doubt = pauseLeft(b)
      if paused > 0 and not aboutUnitsOnly and (outcome ~= PAUSED or paused > longest) then
        outcome, reason, longest, doubtful = PAUSED, d, paused, doubt
      end
    end
  end
  if behind and outcome ~= PAUSED then return BEHIND, behind, 0, 0 end
  return outcome, reason, longest, outcome == PAUSED and doubtful or 0
end

-- The answer has what is left for each draw that has a limit. Remarks follow, on those
-- claims only that were not granted or that have rivals: each number is dear to send.
local remarks = {}
local at, n, index = 1, RENUMBERED, 0
while claims[at] do
  local patience, first = claims[at], at + 2
  at = first + 2 * claims[at + 1]
  local peek = patience <= PEEK
  if peek then patience = PEEK - patience end
  local outcome, reason, wait, doubtful = judge(first, at - 1, peek)
  if outcome == DENIED and patience > 0 and wait <= patience then
    local k, want = claims[reason], wants[claims[reason + 1]]
    if not want[NO_LINE] then
      awaited[k] = want
      if want[RESERVE] <= 0 then lines().join(k, want, wait) end -- or it would hold up those who may use the reserve
    end
  end

  local served = outcome == GRANTED and not peek
  local rivals, lowest = 0, 0
  for d = first, at - 1, 2 do
    local k, want = claims[d], wants[claims[d + 1]]
    local limit, units = want[LIMIT], want[UNITS]
    if limit then
      if budgets[k][PEERS] ~= 0 or want[MORE] then
        if served then lines().serve(k, want[PRIORITY]) end
        if served and want[MORE] then lines().join(k, want, 0) end
        local count, priority = lines().rivals(k)
        rivals, lowest = max(rivals, count), min(lowest, priority)
      end
      if served then
        dirty[k] = true
        if limit[SHAPE] == SLOTS then
          local holder = ownHolding(budgets[k])
          holder[UNITS], holder[EXPIRY] = holder[UNITS] + units, want[ENDS]
        elseif units > 0 then
          append(k, want[ENDS], units)
        end
      end
      local whole = floor(left(k, limit) + ROUNDING)
      n = n + 1
      answer[n] = whole > DEEPEST_DEBT and whole or DEEPEST_DEBT
    end
  end
  if outcome ~= GRANTED or rivals > 0 then
    local m = #remarks
    remarks[m + 1] = index
    remarks[m + 2] = outcome - 4 * lowest + 1024 * rivals
    remarks[m + 3] = (reason - first) / 2
    remarks[m + 4] = min(max(wait, 0), LONGEST_WAIT)
    remarks[m + 5] = doubtful
  end
  index = index + 1
end
for i = 1, #remarks do answer[n + i] = remarks[i] end

for k = ANSWER_KEY + 1, #KEYS do
  if dirty[k] then save(k) end
end
redis.call('SETEX', KEYS[ANSWER_KEY], '60', encode(answer))
return answer
