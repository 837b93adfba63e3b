package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/riverqueue/river"

	"github.com/throttle/throttle"
)

// A campaign is one run of the program.
type campaign struct {
	settings
	out    io.Writer
	jobs   jobsFile
	sender *sender
	total  int
}

// begin enqueues the campaign, or takes it up where an earlier run left it.
func (c *campaign) begin(ctx context.Context, tokens []string) error {
	added, err := c.jobs.enqueue(ctx, c.sender.client, tokens, c.text)
	if errors.Is(err, errOtherCampaign) {
		return fmt.Errorf("%s %w; carry on with the earlier file and text, or choose another -state to send to everybody afresh", c.dir, err)
	} else if err != nil {
		return err
	}
	interrupted, err := c.jobs.takeOver(ctx)
	if err != nil {
		return err
	}
	left, _, err := c.jobs.count(ctx)
	switch {
	case err != nil:
		return err
	case added:
		fmt.Fprintf(c.out, "Recipients: %d. Quota: %v.\nKill it at any time and run it again: %s keeps the jobs and the quota.\n", c.total, c.quota, c.dir)
	case left == 0:
		fmt.Fprintf(c.out, "This campaign has ended. To send it again, delete %s.\n", c.dir)
	default:
		fmt.Fprintf(c.out, "Carrying on, with %d of %d recipients left.\n", left, c.total)
	}
	if interrupted > 0 {
		fmt.Fprintf(c.out, "%d messages were waiting or in flight when the last run was killed.\nThose in flight may arrive twice.\n", interrupted)
	}
	return nil
}

// send runs the jobs until they have ended or ctx has.
func (c *campaign) send(ctx context.Context) error {
	left, failed, err := c.jobs.count(ctx)
	if err == nil && left > 0 {
		left, failed, err = c.work(ctx)
	}
	switch {
	case ctx.Err() != nil:
		return errors.New("stopped; run it again to carry on")
	case err == nil && failed > 0:
		return fmt.Errorf("%d of %d messages failed; River's table river_job has the errors", failed, c.total-left)
	}
	return err
}

func (c *campaign) work(ctx context.Context) (left, failed int, err error) {
	progress := newProgress(c.out, c.total)
	defer progress.end()
	c.sender.onSent = func(job *river.Job[push]) {
		if job.Args.Urgent {
			progress.say(fmt.Sprintf("An urgent message overtook the campaign, and went in %v.", time.Since(job.CreatedAt).Round(time.Millisecond)))
		}
	}
	// Ctrl-C lets the running jobs end, so that none of them goes twice.
	lasting := context.WithoutCancel(ctx)
	if err := c.sender.client.Start(lasting); err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, c.sender.client.Stop(lasting)) }()

	urgent := time.Tick(c.urgentEvery)
	for {
		start := time.Now()
		if left, failed, err = c.jobs.count(lasting); err != nil {
			return left, failed, err
		}
		today, err := c.sender.transport.Usage(lasting, throttle.Budget{Host: host, Rule: "day"})
		if err != nil {
			return left, failed, err
		}
		if progress.show(left, c.quota.finish(time.Now(), left, int(today.Spent))); left == 0 {
			return 0, failed, nil
		}
		// To count a long backlog takes a while, in which River cannot use the database.
		refresh := min(max(250*time.Millisecond, 10*time.Since(start)), 5*time.Second)
		select {
		case <-time.After(refresh):
		case <-urgent:
			if _, err := c.sender.client.Insert(lasting, push{Token: "on-call-1", Text: "Your code is 4821.", Urgent: true}, nil); err != nil {
				return left, failed, err
			}
		case <-ctx.Done():
			return left, failed, ctx.Err()
		}
	}
}
