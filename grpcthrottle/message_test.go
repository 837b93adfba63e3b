package grpcthrottle

import (
	"strings"
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/protobuf/proto"
)

func TestField(t *testing.T) {
	simple := &pb.SimpleRequest{ResponseSize: 7, FillUsername: true, Payload: &pb.Payload{Body: []byte("raw")}}
	nested := &errdetails.QuotaFailure{Violations: []*errdetails.QuotaFailure_Violation{{QuotaDimensions: map[string]string{"region": "eu"}}}}
	for m, fields := range map[proto.Message]map[string]string{
		simple: {
			"response_size": "7", "responseSize": "7", "fill_username": "true", "fill_oauth_scope": "false", "response_type": "COMPRESSABLE",
			"payload.body": "raw", "payload": `{"body":"cmF3"}`, "response_status": "", "response_status.code": "", "response_size.x": "", "nothing": "", "": "",
		},
		nested: {
			"violations.0.quota_dimensions.region": "eu", "violations.0.quota_dimensions.zone": "", "violations": "",
			"violations.1.subject": "", "violations.-1": "", "violations.subject": "",
		},
		(*pb.SimpleRequest)(nil): {"payload.body": ""},
	} {
		for path, want := range fields {
			if got := (&message{m}).Field(path); got != want {
				t.Errorf("%q is %q, want %q", path, got, want)
			}
		}
	}
	if body := string((&message{simple}).Body()); !strings.Contains(body, `"responseSize":`) {
		t.Errorf("the body is %s", body)
	}
}
