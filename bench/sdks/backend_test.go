package sdks

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"firebase.google.com/go/v4/messaging"
	"github.com/sideshow/apns2"
	twilioapi "github.com/twilio/twilio-go/rest/api/v2010"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/provider"
	"github.com/throttle/throttle/throttletest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func standIn(s shape, config throttletest.Config) *throttletest.Provider {
	config.Network, config.Accept, config.Refuse = network, s.answer, s.answer
	return throttletest.New(config)
}

// With -v, this prints the figures.
func TestBackendSDKsUseTheQuota(t *testing.T) {
	for _, c := range BackendCases() {
		t.Run(c.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got := c.backlog(t, 2, 30*time.Second)
				if t.Logf("%+v", got); got.Throttled > 0 || got.Lost > 0 || got.Use < 0.95 {
					t.Error("want no throttle, no lost call, and 0.95 of the quota")
				}
			})
		})
	}
}

// The last of 200 emails waits for 20 minutes, which outlasts a signature and the credentials.
func TestAWSSignaturesDoNotGoStale(t *testing.T) {
	lost := func(open opener) (n int64) {
		synctest.Test(t, func(t *testing.T) {
			ses := provider.SES().WithLimit("send", budget.SlidingWindow(10, time.Minute))
			_, send, err := open(throttle.Config{Base: standIn(sesShape, throttletest.Config{}), Destinations: []throttle.Destination{ses}, MaxWait: time.Hour})
			if err != nil {
				t.Fatal(err)
			}
			var calls sync.WaitGroup
			for nth := range 200 {
				calls.Go(func() {
					if send(t.Context(), nth) != nil {
						atomic.AddInt64(&n, 1)
					}
				})
			}
			calls.Wait()
		})
		return n
	}
	signedOnce := via(throttle.New, func(tr *throttle.Transport) (sender, error) {
		sdk := awsConfig()
		sdk.HTTPClient = &http.Client{Transport: tr}
		return sendEmail(sdk), nil
	})
	if with, without := lost(viaAWS(sendEmail)), lost(signedOnce); with != 0 || without != 150 {
		t.Errorf("lost %d with the recipe and %d without; want none, and all 150 that waited over five minutes", with, without)
	}
}

func TestFirebaseMulticastPassesOverThrottledDevices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		isThrottled := func(r *http.Request) bool { return strings.Contains(string(must(io.ReadAll(r.Body))), "throttled") }
		api := standIn(fcmShape, throttletest.Config{Faults: []throttletest.Fault{throttletest.Poisoned(isThrottled)}})
		ctx := t.Context()
		fcm, _, err := newMessaging(ctx, throttle.Config{Base: api, Destinations: []throttle.Destination{provider.FCM()}}, "project", expiringTokens())
		if err != nil {
			t.Fatal(err)
		}
		message := new(messaging.MulticastMessage)
		for i := range 500 {
			message.Fids = append(message.Fids, fmt.Sprint(map[bool]string{true: "throttled"}[i%25 < 2], i))
		}

		began := time.Now()
		results, err := fcm.SendEachForMulticast(throttle.WithMaxWait(ctx, 10*time.Second), message)
		if err != nil || results.SuccessCount != 460 || api.Counts().Refused != 40 || time.Since(began) > time.Second {
			t.Fatalf("after %v: %+v, %v, %+v", time.Since(began), results, err, api.Counts())
		}
		if err := results.Responses[0].Error; !messaging.IsQuotaExceeded(err) {
			t.Errorf("a throttled device got %v", err)
		}
	})
}

func TestTwilioGetsPriorityAndDeadlineFromBind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		twilio := provider.Twilio().WithLimit("messages", budget.SlidingWindow(1, time.Minute))
		tr := must(throttle.New(throttle.Config{Base: standIn(twilioShape, throttletest.Config{}), Destinations: []throttle.Destination{twilio}}))
		ended := make(chan string, 4)
		hurried, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		for i, ctx := range []context.Context{t.Context(), t.Context(), throttle.WithPriority(t.Context(), throttle.Urgent), hurried} {
			go func() {
				_, err := newTwilio(ctx, tr, "AC1", Secret).CreateMessage(new(twilioapi.CreateMessageParams))
				ended <- fmt.Sprint(i, err == nil, errors.Is(err, throttle.ErrWaitTooLong))
			}()
			time.Sleep(time.Second)
		}
		want := []string{"0 true false", "3 false true", "2 true false", "1 true false"}
		if got := []string{<-ended, <-ended, <-ended, <-ended}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestAPNsKeepsItsCertificateAndHTTP2(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor != 2 || len(r.TLS.PeerCertificates) == 0 {
			w.WriteHeader(http.StatusForbidden)
		} else if requests.Add(1) == 1 {
			w.Header().Set("Retry-After-Ms", "1")
			http.Error(w, apnsShape.refused, http.StatusTooManyRequests)
		}
	}))
	server.EnableHTTP2, server.TLS = true, &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	defer server.Close()
	dial := apns2.DialTLS
	defer func() { apns2.DialTLS = dial }()
	apns2.DialTLS = func(network, addr string, config *tls.Config) (net.Conn, error) {
		config.RootCAs = server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
		return dial(network, addr, config)
	}

	apns, apple := apns2.NewClient(server.TLS.Certificates[0]), provider.APNs()
	apns.Host, apple.Host = server.URL, server.Listener.Addr().String()
	must(throttleAPNs(apns, throttle.Config{Destinations: []throttle.Destination{apple}}))
	defer apns.CloseIdleConnections()
	if resp, err := apns.PushWithContext(t.Context(), &apns2.Notification{DeviceToken: "a", Payload: "{}"}); err != nil || !resp.Sent() || requests.Load() != 2 {
		t.Errorf("after %d requests: %+v, %v", requests.Load(), resp, err)
	}
}
