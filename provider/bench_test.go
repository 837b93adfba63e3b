package provider_test

import (
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/provider"
)

type usualCall struct {
	profile throttle.Destination
	call    call // in whose body @ stands for the content
}

// usualCalls puts the fields that a profile needs after the content, the worst place.
func usualCalls() map[string]usualCall {
	const part = "--b\r\nContent-Disposition: form-data; name="
	const upload = part + "filedata; filename=a\r\n\r\n@\r\n" + part + "message\r\n\r\n{'attachment':{'type':'video'}}\r\n--b--\r\n"
	return map[string]usualCall{
		"none":      {throttle.ForHost("example.com", budget.Unlimited()).Destinations[0], post("example.com/", `{"text":"@"}`)},
		"anthropic": {provider.Anthropic(), post("api.anthropic.com/v1/messages", `{"messages":[{"content":"@"}],"max_tokens":99,"model":"m"}`)},
		"azure":     {provider.AzureOpenAI(), post("a.openai.azure.com/openai/v1/chat/completions", `{"messages":[{"content":"@"}],"model":"m"}`)},
		"gemini":    {provider.Gemini(), post("generativelanguage.googleapis.com/v1beta/models/m:generateContent", `{"contents":"@"}`)},
		"microsoft": {provider.MicrosoftGraph(), post("graph.microsoft.com/v1.0/me/sendMail", `{"message":"@"}`).signedBy("{}", `{"scp":"`+strings.Repeat("Mail.Send ", 120)+`","oid":"1"}`)},
		"discord":   {provider.Discord(), post(discord+"channels/1/messages", `{"content":"@"}`)},
		"github":    {provider.GitHub(), post(gitHub+"graphql", `{"variables":{"a":"@"},"query":"mutation { a }"}`)},
		"meta":      {provider.Meta(), post(graph+"1/messages", `{"message":{"text":"@"},"recipient":{"id":"9"}}`)},
		"meta-file": {provider.Meta(), post(graph+"1/messages", upload).with("Content-Type", "multipart/form-data; boundary=b")},
		"openai":    {provider.OpenAI(), post("api.openai.com/v1/chat/completions", `{"messages":[{"content":"@"}],"model":"m"}`)},
		"shopify":   {provider.Shopify(), post(shop+"graphql.json", `{"variables":{"a":"@"},"query":"{ a(first: 9) { id } }"}`)},
		"slack":     {provider.Slack(), post(slackAPI+"chat.postMessage", `{"text":"@","channel":"C1"}`)},
		"stripe":    {provider.Stripe(), post(stripe+"customers/cus_1", `description=@`)},
		"telegram":  {provider.Telegram(), post(bot+"sendMessage", `{"text":"@","chat_id":7}`)},
		"expo":      {provider.Expo(), post("exp.host/--/api/v2/push/send", `[{"body":"@","to":["a","b"]}]`)},
		"fcm":       {provider.FCM(), post("fcm.googleapis.com/v1/projects/p/messages:send", `{"message":{"data":{"a":"@"},"token":"t"}}`)},
		"gmail":     {provider.Gmail(), post("gmail.googleapis.com/gmail/v1/users/me/messages/send", `{"raw":"@"}`)},
		"ses":       {provider.SES(), post("email.eu-west-1.amazonaws.com/v2/email/outbound-emails", `{"Content":"@","Destination":{"ToAddresses":["a"]}}`)},
		"ses-v1":    {provider.SES(), post("email.eu-west-1.amazonaws.com/?Action=SendEmail", `Message=@&Destination.ToAddresses.member.1=a`)},
		"sns":       {provider.SNS(), post("sns.eu-west-1.amazonaws.com/", `Action=Publish&Message=@&MessageGroupId=g&TopicArn=t.fifo`)},
		"twilio":    {provider.Twilio(), post("api.twilio.com/2010-04-01/Accounts/AC1/Messages.json", `Body=@&To=1`)},
	}
}

// BenchmarkCall times a whole call that need not wait, the making of its
// request and response included. The row "none" is that much without a profile.
func BenchmarkCall(b *testing.B) {
	const sentence = "A team of most able people sent it to me at noon. "
	calls := usualCalls()
	for _, size := range []struct {
		name      string
		sentences int
	}{{"small", 1}, {"1MB", 20_000}} {
		for _, name := range slices.Sorted(maps.Keys(calls)) {
			b.Run(size.name+"/"+name, func(b *testing.B) {
				profile, c := calls[name].profile, calls[name].call.bearing("token")
				c.body = strings.Replace(c.body, "@", strings.Repeat(sentence, size.sentences), 1)
				for _, rule := range profile.Rules {
					if rule.Limit.Period() > 0 {
						profile = profile.WithLimit(rule.Name, rule.Limit.Resized(1e12, time.Second))
					}
				}
				tr := newTransport(b, profile, answer{body: `{"ok":true}`})
				b.ReportAllocs()
				for b.Loop() {
					resp, err := tr.RoundTrip(c.request(b.Context()))
					if err != nil {
						b.Fatal(err)
					}
					_, _ = io.Copy(io.Discard, resp.Body)
					resp.Body.Close()
				}
			})
		}
	}
}

// BenchmarkByName times the reading of a profile, which a program does once.
func BenchmarkByName(b *testing.B) {
	for _, name := range provider.Names() {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				destinationsOf(b, name)
			}
		})
	}
}
