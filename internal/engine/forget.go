package engine

// Forget clears all that was learned: pauses, pace and quotas.
func (d *Destination) Forget() {
	now := d.lock()
	defer d.unlock()
	for _, table := range d.tables {
		for id, g := range table.all() {
			if g.learned == nil {
				continue
			}
			if d.link != nil && g.learned.Paused(now) {
				d.link.Pause(table.key(id), 0, now)
			}
			g.learned = nil
			table.open(id, now)
			d.queue.Wake(&g.Gate, now)
		}
	}
}
