package engine

// Close refuses the calls that wait, and all later ones, with [ErrClosed].
func (d *Destination) Close() error {
	now := d.lock()
	defer d.unlock()
	d.closed = true
	for _, w := range d.waiters() {
		w.reject(w.call.refusal(ErrClosed, nil, 0), now)
	}
	return nil
}
