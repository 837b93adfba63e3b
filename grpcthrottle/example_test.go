package grpcthrottle_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/grpcthrottle"
)

func Example() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	target, creds := listener.Addr().String(), insecure.NewCredentials()

	tr, err := throttle.New(throttle.ForHost(target, budget.SlidingWindow(2, time.Hour)))
	if err != nil {
		log.Fatal(err)
	}
	conn, err := grpcthrottle.NewClient(tr, target, grpc.WithTransportCredentials(creds))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	for range 3 {
		_, err := grpc_health_v1.NewHealthClient(conn).Check(context.Background(), &grpc_health_v1.HealthCheckRequest{})
		fmt.Println(status.Code(err), errors.Is(err, throttle.ErrWaitTooLong))
	}
	// Output:
	// OK false
	// OK false
	// ResourceExhausted true
}

func ExampleInterceptor() {
	tr, err := throttle.New(throttle.Config{Destinations: []throttle.Destination{{
		Host: "mail.example.com",
		Rules: []throttle.Rule{{
			Match: []string{"/mail.v1.Mail/Send"},
			Per:   []throttle.Key{throttle.Header("x-api-key"), throttle.BodyField("sender.domain")},
			Limit: budget.SlidingWindow(100, time.Second),
		}},
	}}})
	if err != nil {
		log.Fatal(err)
	}
	interceptor := &grpcthrottle.Interceptor{
		Transport:  tr,
		Host:       "mail.example.com",
		Idempotent: func(method string) bool { return strings.Contains(method, "/Get") },
	}
	opts := interceptor.DialOptions()

	conn, err := grpc.NewClient("unix:///run/mail.sock", append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
}
