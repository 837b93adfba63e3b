package main

import "testing"

func TestSQLiteFleetSendsExactlyTheLimit(t *testing.T) {
	if r := sqliteFleet(t, 3000, 10); r.Sent != 3000 || r.Outages > 0 {
		t.Errorf("%d of 3000 calls were sent, with %d outages", r.Sent, r.Outages)
	}
}

func TestSQLiteKillsLetNoMoreThrough(t *testing.T) {
	byKilled, byAll := sqliteKills(t, 1, 12, 12_000)
	atLeast(t, "sent by the killed", float64(byKilled), 1)
	atMost(t, "sent by all", float64(byAll), 12_000)
}
