package engine

import (
	"time"

	"github.com/throttle/throttle/internal/link/control"
)

// HostPauses returns how much longer each pause of an operator's that names no rule
// will last. The host "" stands for all that the destination has.
func (d *Destination) HostPauses() map[string]time.Duration {
	now := d.lock()
	defer d.unlock()
	left := map[string]time.Duration{}
	for scope, until := range d.operatorPauses.All() {
		if scope.Rule == "" && until > now {
			left[scope.Host] = until - now
		}
	}
	return left
}

// InheritPause pauses a host that was paused under another destination, unless it is
// paused for longer here. Unlike Pause, it does not wait for a store.
func (d *Destination) InheritPause(host string, length time.Duration) {
	now := d.lock()
	defer d.unlock()
	c := control.Command{Scope: control.Scope{Host: host}, Until: now + length}
	if d.operatorPauses.Until(c.Scope) < c.Until {
		d.order(c, now)
	}
}

// order carries out an operator's pause here, and sends it to the store.
func (d *Destination) order(c control.Command, now Instant) {
	if d.link != nil {
		d.link.Use(now)
		d.link.Command(c)
	}
	d.obey(c, now)
	d.pausesChanged(c.Scope, now)
}
