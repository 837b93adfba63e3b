package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// logEvery is how often progress is written where there is no terminal to redraw.
const logEvery = 5 * time.Second

// A progress is a bar with the time of finishing, and lines above it.
type progress struct {
	mu       sync.Mutex
	out      io.Writer
	total    int
	bar      *progressbar.ProgressBar // nil unless out is a terminal
	loggedAt time.Time
}

func newProgress(out io.Writer, total int) *progress {
	p := &progress{out: out, total: total}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(out), progressbar.OptionShowCount(),
			progressbar.OptionSetWidth(20), progressbar.OptionShowDescriptionAtLineEnd(),
			// Its own forecast would know nothing of the daily quota.
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false))
	}
	return p
}

func (p *progress) show(left int, finish time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	layout := time.TimeOnly
	if finish.Format(time.DateOnly) != time.Now().Format(time.DateOnly) {
		layout = "Mon 2 Jan 2006 15:04"
	}
	forecast := "finishes at " + finish.Format(layout)
	if left == 0 {
		forecast = "finished"
	}
	switch {
	case p.bar != nil:
		p.bar.Describe(forecast)
		_ = p.bar.Set(p.total - left) // a broken terminal must not stop the campaign
	case left == 0 || time.Since(p.loggedAt) >= logEvery:
		fmt.Fprintf(p.out, "%d/%d sent, %s\n", p.total-left, p.total, forecast)
		p.loggedAt = time.Now()
	}
}

func (p *progress) say(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		_ = p.bar.Clear() // the next show draws it again
	}
	fmt.Fprintln(p.out, line)
}

func (p *progress) end() {
	if p.bar != nil {
		fmt.Fprintln(p.out)
	}
}
