// Package configfile reads the YAML file of "throttle proxy" into a
// [throttle.Config], so that a Go program and the proxy can share their rules.
//
//	version: 1
//	upstream: https://api.example.com
//	rules:
//	  - limit: 30/s burst 10
//
// docs/config-file.md in the repository describes every field.
package configfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"

	"github.com/throttle/throttle"
)

const maxSize = 256 << 10 // bytes in a file

// File is a config file that has been checked.
type File struct {
	// Name stands for the file in errors.
	Name string
	// Config is ready for [throttle.New], once it has a Store if Redis is set.
	Config throttle.Config
	// Upstreams has an entry for each of Config.Destinations, in the same order.
	Upstreams []Upstream
	// Redis is the zero value unless the file shares its budgets.
	Redis Redis
}

// Upstream is where the proxy sends the calls for one destination.
type Upstream struct {
	// Name is the first segment of the paths that the proxy sends here. It is
	// empty in a file with a single "upstream", which gets every path.
	Name string
	// URL has no user, query or final slash. Its host may be a wildcard.
	URL *url.URL
	// Line is where the file gives the URL.
	Line int
	// HostPlans has the plans of single hosts under a wildcard. A Go program
	// passes them to [throttle.WithPlan].
	HostPlans map[string]string
	// Links says which links the proxy leads back through itself.
	Links Links
}

// Error is one mistake in a file. Several are joined by [errors.Join], in the
// order of their lines.
type Error struct {
	File string
	Line int // from 1
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err) }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Load returns the Config in the file at path. It refuses a file that names
// Redis or has host_plans, since a Config alone would ignore them: use [Read]
// for those.
func Load(path string) (throttle.Config, error) {
	f, err := Read(path)
	if err != nil {
		return throttle.Config{}, err
	}
	if f.Redis.URL != "" {
		return throttle.Config{}, &Error{path, f.Redis.Line,
			errors.New("the file names Redis: use configfile.Read, and set Config.Store from File.Redis")}
	}
	for _, u := range f.Upstreams {
		if len(u.HostPlans) > 0 {
			return throttle.Config{}, &Error{path, u.Line,
				errors.New("the upstream has host_plans: use configfile.Read, and give each call its plan from Upstream.HostPlans")}
		}
	}
	return f.Config, nil
}

// Read reads and checks the file at path.
func Read(path string) (*File, error) {
	r, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return Parse(path, r)
}

// Parse reads and checks a file. The name stands for it in errors.
func Parse(name string, r io.Reader) (*File, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s: the file is larger than %d KiB", name, maxSize>>10)
	}
	d := &decoder{name: name}
	var f *File
	if root := d.document(data); root != nil && d.version(root) {
		f = d.file(root)
	}
	if len(d.mistakes) > 0 {
		return nil, d.report()
	}
	return f, nil
}

// A decoder collects mistakes, so that one run shows them all.
type decoder struct {
	name     string
	mistakes []*Error
	rules    int // so far, in all upstreams
}

func (d *decoder) failf(line int, format string, args ...any) {
	d.mistakes = append(d.mistakes, &Error{d.name, line, fmt.Errorf(format, args...)})
}

// clean runs step, and reports whether it found no mistake.
func (d *decoder) clean(step func()) bool {
	before := len(d.mistakes)
	step()
	return len(d.mistakes) == before
}

func (d *decoder) report() error {
	const most = 20
	slices.SortStableFunc(d.mistakes, func(a, b *Error) int { return cmp.Compare(a.Line, b.Line) })
	// An alias repeats the mistakes of its anchor.
	mistakes := slices.CompactFunc(d.mistakes, func(a, b *Error) bool { return a.Error() == b.Error() })
	var errs []error
	for _, m := range mistakes[:min(most, len(mistakes))] {
		errs = append(errs, m)
	}
	if len(mistakes) > most {
		errs = append(errs, fmt.Errorf("%s: and %d more", d.name, len(mistakes)-most))
	}
	return errors.Join(errs...)
}
