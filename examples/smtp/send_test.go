package mail

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/emersion/go-smtp"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
)

// A mailbox answers its first sender with 421, and knows only ann.
type mailbox struct{ senders, delivered atomic.Int64 }

func (m *mailbox) Mail(string, *smtp.MailOptions) error {
	if m.senders.Add(1) == 1 {
		return &smtp.SMTPError{Code: 421, Message: "Try again later"}
	}
	return nil
}

func (*mailbox) Rcpt(to string, _ *smtp.RcptOptions) error {
	if to != "ann@example.com" {
		return &smtp.SMTPError{Code: 550, Message: "No such user"}
	}
	return nil
}

func (m *mailbox) Data(r io.Reader) error {
	m.delivered.Add(1)
	_, err := io.Copy(io.Discard, r)
	return err
}

func (*mailbox) Reset()        {}
func (*mailbox) Logout() error { return nil }

func TestSendRepeatsOnlyA421(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	box, addr := new(mailbox), listener.Addr().String()
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return box, nil }))
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	tr, err := throttle.New(throttle.ForHost(addr, budget.Concurrent(1)))
	if err != nil {
		t.Fatal(err)
	}
	send := func(to string) (int, error) {
		ctx, receipt := throttle.WithReceipt(t.Context())
		err := Send(ctx, tr, addr, "shop@example.com", []string{to}, []byte("Subject: Hello\r\n\r\nHello.\r\n"))
		return receipt.Attempts(), err
	}

	if attempts, err := send("ann@example.com"); err != nil || attempts != 2 || box.delivered.Load() != 1 {
		t.Errorf("got %v after %d attempts, with %d delivered", err, attempts, box.delivered.Load())
	}
	attempts, err := send("nobody@example.com")
	if reply, ok := errors.AsType[*smtp.SMTPError](err); !ok || reply.Code != 550 || attempts != 1 {
		t.Errorf("got %v after %d attempts", err, attempts)
	}
}
