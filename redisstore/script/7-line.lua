-- The line of replicas that wait for a budget.
--
-- It bounds how far one Redis goes. With 1,000 replicas that wait for one budget, a
-- call takes 3 to 5 exchanges and each reads the whole line, which fills a core at a
-- few hundred calls a second. So the loops here count, which is quicker than ipairs.

local PLACE_LEASE = 5e6 -- store.PlaceLease
local LINE_GRACE = 50e3 -- how late a replica may be for its turn
local SLOT_GRACE = 300e3 -- and for its next poll
local TURN = 5e3 -- allowed to each replica ahead, to take what a window frees

-- A place in line is a peer, its PRIORITY, and how often in a row it has been passed.
-- The last two are left out while both are zero, as earlier releases always do.
local PASSED = 5
local MAX_OVERTAKES = 15 -- store.MaxOvertakes

-- lines returns the functions below, which a batch that meets no line does not make.
local made
local function lines()
  if made then return made end

  local function lineOf(k)
    local b = budgets[k]
    if b[PEERS] == 0 then b[PEERS] = {{}, {}} end
    return b[PEERS][LINE]
  end

  -- placeIn returns this replica's place for a priority, or else the index after the last.
  local function placeIn(line, priority)
    for i = 1, #line do
      local place = line[i]
      if place[WHO] == replica and (place[PRIORITY] or 0) == priority then return i end
    end
    return #line + 1
  end

  -- ahead is line.ahead in package ledger. It returns the fields of a backlog.
  local function ahead(line, priority)
    local own, next, most = #line + 1, 0, 0
    for i = 1, #line do
      local place = line[i]
      if place[WHO] == replica and (place[PRIORITY] or 0) == priority then own = i end
      if place[PASSED] and place[PASSED] > most then next, most = i, place[PASSED] end
    end
    local overtakes = own == next and MAX_OVERTAKES - most or #line
    local units, places, firm, higher = 0, 0, false, false
    for i = 1, #line do
      local place = line[i]
      local theirs, counts = place[PRIORITY] or 0, place[WHO] ~= replica
      if not counts then
      elseif i == next and most == MAX_OVERTAKES then
        firm = true
      elseif theirs > priority and overtakes > 0 then
        higher, overtakes = true, overtakes - 1
      elseif theirs == priority and i < own then
        firm = firm or priority > 0
      else
        counts = false
      end
      if counts then units, places = units + place[UNITS], places + 1 end
    end
    return units, places, firm, higher
  end

  -- waitInLine is waitFor, after the replicas ahead have been served.
  local function waitInLine(k, want)
    local limit = want[LIMIT]
    local owed, places, firm, higher = ahead(lineOf(k), want[PRIORITY])
    local need, size = want[UNITS] + want[RESERVE] + owed, limit[SIZE]
    local wait = waitFor(k, limit, min(need, size))
    if wait == 0 and (higher or firm and need > size) then -- the units are kept for another
      return limit[SHAPE] == SLOTS and UNKNOWN or min(places * TURN, LINE_GRACE)
    end
    if wait <= 0 or need <= size then return wait end
    return wait + (limit[SHAPE] == BUCKET and ceil(min(owed, need - size) / limit[RATE]) or places * TURN)
  end

  -- joinLine keeps this replica's turn at a budget until it is due to ask again.
  local function joinLine(k, want, wait)
    local line = lineOf(k)
    local own = placeIn(line, want[PRIORITY])
    local lease = wait == UNKNOWN and SLOT_GRACE or min(wait, PLACE_LEASE) + LINE_GRACE
    local passed = line[own] and line[own][PASSED] or 0
    local place = {replica, want[UNITS], ceil((now + lease) / 1e3) * 1e3}
    if want[PRIORITY] ~= 0 or passed > 0 then place[PRIORITY], place[PASSED] = want[PRIORITY], passed end
    line[own] = place
    dirty[k] = true
  end

  -- serve is line.serve in package ledger.
  local function serve(k, priority)
    local line = lineOf(k)
    local own = placeIn(line, priority)
    local wasOverdue = line[own] and remove(line, own)[PASSED] == MAX_OVERTAKES
    for i = 1, #line do
      local place = line[i]
      local theirs = place[PRIORITY] or 0
      if wasOverdue or theirs >= priority then
        if place[PASSED] then place[PASSED] = 0 end
      elseif place[WHO] ~= replica then
        place[PRIORITY] = theirs
        place[PASSED] = min((place[PASSED] or 0) + 1, MAX_OVERTAKES)
      end
    end
  end

  -- rivalsAt counts the places of other replicas, and finds the lowest of their priorities and zero.
  local function rivalsAt(k)
    local line = lineOf(k)
    local count, lowest = 0, 0
    for i = 1, #line do
      local place = line[i]
      if place[WHO] ~= replica then
        local theirs = place[PRIORITY]
        count = count + 1
        if theirs and theirs < lowest then lowest = theirs end
      end
    end
    return count, lowest
  end

  made = {wait = waitInLine, join = joinLine, serve = serve, rivals = rivalsAt}
  return made
end
