// Package mail shows how to send mail within a budget, with Transport.Do.
package mail

import (
	"bytes"
	"context"
	"errors"

	"github.com/emersion/go-smtp"

	"github.com/throttle/throttle"
)

// Send sends a message when the budgets of the server at addr allow, and again if
// the server answers 421. A 421 ends the connection, so each attempt dials anew.
func Send(ctx context.Context, tr *throttle.Transport, addr, from string, to []string, message []byte) error {
	return tr.Do(ctx, throttle.Op{Host: addr, Name: "send"}, func(context.Context) (throttle.Verdict, error) {
		client, err := smtp.Dial(addr) // or DialStartTLS, and then Auth
		if err == nil {
			defer client.Close()
			err = client.SendMail(from, to, bytes.NewReader(message))
		}
		if reply, ok := errors.AsType[*smtp.SMTPError](err); ok && reply.Code == 421 {
			return throttle.Verdict{Kind: throttle.Throttled}, err
		}
		return throttle.Verdict{}, err
	})
}
