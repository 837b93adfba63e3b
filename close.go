package throttle

import "errors"

// Close refuses the calls that wait, and all later ones, with [ErrClosed].
func (t *Transport) Close() error {
	t.configure.Lock()
	defer t.configure.Unlock()
	t.closed = true
	var errs []error
	for _, d := range *t.hosts.Load() {
		errs = append(errs, d.Close())
	}
	return errors.Join(errs...)
}
