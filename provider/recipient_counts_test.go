package provider_test

import (
	"testing"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/provider"
)

// Whatever its body, a call costs at least one, and no more than it has room to name.
func FuzzRecipientCounts(f *testing.F) {
	for _, body := range []string{
		"", `[{"to":["a","b"]},{"to":{"#":9999}}]`, `{"to":{"#":9999}}`, `{"Destination":{"ToAddresses":{"#":9999}}}`,
		`{"BulkEmailEntries":[{"Destination":{"ToAddresses":["a"]}},7]}`, `{"Content":{"Raw":{"Data":"VG86IGFAeCwgYkB4DQoNCg=="}}}`,
		"Destinations.member.1=a&RawMessage.Data=%zz", "PublishBatchRequestEntries.member.1.Id=a&PublishBatchRequestEntries.member.1.MessageGroupId=%",
	} {
		f.Add(body)
	}
	costs := provider.Funcs().Costs
	f.Fuzz(func(t *testing.T, body string) {
		for _, name := range []string{"expo.recipients", "ses.recipients", "sns.messages", "sns.messages-in-group"} {
			for _, url := range []string{"example.com/", "example.com/v2/email/outbound-emails"} {
				if n := costs[name](&throttle.Call{Request: post(url, body).request(t.Context())}); n < 1 || n > int64(len(body))+1 {
					t.Errorf("%s at %s gave %d", name, url, n)
				}
			}
		}
	})
}
