package engine

// Forget clears all that was learned: pauses, pace and quotas. Given a host under a
// wildcard, it leaves what concerns other hosts too. Pauses in a store need LiftPauses.
func (d *Destination) Forget(host string) {
	now := d.lock()
	defer d.unlock()
	for _, table := range d.tables {
		for id, g := range table.all() {
			if g.learned == nil || !g.servesOnly(host) {
				continue
			}
			g.learned = nil
			table.open(id, now)
			d.queue.Wake(&g.Gate, now)
		}
	}
	d.endRests(never) // those that have a wait of their own step aside again
}
