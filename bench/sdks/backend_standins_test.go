package sdks

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/throttle/throttle/throttletest"
)

func noHeaders(http.Header, throttletest.Verdict) {}

var fcmShape = shape{
	accepted: `{"name":"projects/project/messages/1"}`, status: http.StatusTooManyRequests, headers: noHeaders,
	refused: `{"error":{"status":"RESOURCE_EXHAUSTED","details":[{"@type":"type.googleapis.com/google.firebase.fcm.v1.FcmError","errorCode":"QUOTA_EXCEEDED"}]}}`,
}

var apnsShape = shape{refused: `{"reason":"TooManyRequests"}`, status: http.StatusTooManyRequests, headers: noHeaders}

var twilioShape = shape{
	accepted: `{"sid":"SM1"}`, refused: `{"code":20429,"message":"Too Many Requests","status":429}`,
	status: http.StatusTooManyRequests, headers: noHeaders,
}

var sesShape = shape{
	badlySigned: badlySigned,
	accepted:    `{"MessageId":"1"}`, refused: `{"message":"Maximum sending rate exceeded."}`, status: http.StatusTooManyRequests,
	headers: func(h http.Header, v throttletest.Verdict) {
		if v.Wait > 0 {
			h.Set("X-Amzn-ErrorType", "TooManyRequestsException")
		}
	},
}

var snsShape = shape{
	badlySigned: badlySigned,
	accepted:    `<PublishResponse><PublishResult><MessageId>1</MessageId></PublishResult></PublishResponse>`,
	refused:     `<ErrorResponse><Error><Code>Throttled</Code><Message>Rate exceeded</Message></Error></ErrorResponse>`,
	status:      http.StatusTooManyRequests, headers: noHeaders,
}

var resendShape = shape{
	accepted: `{"id":"1"}`, refused: `{"name":"rate_limit_exceeded","message":"Too many requests"}`, status: http.StatusTooManyRequests,
	headers: func(h http.Header, v throttletest.Verdict) {
		q := v.Quotas[0]
		h.Set("Ratelimit-Limit", fmt.Sprint(q.Size))
		h.Set("Ratelimit-Remaining", fmt.Sprint(q.Remaining))
		h.Set("Ratelimit-Reset", fmt.Sprint(math.Ceil(q.Reset.Sub(v.Arrived).Seconds())))
		retryAfter(h, v)
	},
}

var gmailShape = shape{
	accepted: `{"id":"1"}`, refused: `{"error":{"code":403,"errors":[{"reason":"userRateLimitExceeded"}]}}`,
	status: http.StatusForbidden, headers: noHeaders,
}

var sheetsShape = shape{
	accepted: `{}`, refused: `{"error":{"code":429,"message":"Quota exceeded for limit 'Read requests per minute per user'"}}`,
	status: http.StatusTooManyRequests, headers: noHeaders,
}

// AWS accepts a signature for five minutes. The made-up credentials change every ten.
const (
	signatureLife = 5 * time.Minute
	awsKeyLife    = 10 * time.Minute
)

func awsCredentials(at time.Time) aws.Credentials {
	issued := at.Truncate(awsKeyLife).Unix()
	return aws.Credentials{AccessKeyID: fmt.Sprint("ASIA", issued), SecretAccessKey: Secret, SessionToken: fmt.Sprint(Secret, issued)}
}

// badlySigned reports whether a call to AWS has a signature that is old, or is not for this request.
func badlySigned(r *http.Request, now time.Time) bool {
	prefix, _, _ := strings.Cut(r.URL.Host, ".")
	signedAt, err := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	if err != nil || now.Sub(signedAt) > signatureLife {
		return true
	}
	body, _ := io.ReadAll(r.Body) // from memory
	service, want := map[string]string{"email": "ses", "sns": "sns"}[prefix], r.Clone(r.Context())
	err = v4.NewSigner().SignHTTP(r.Context(), awsCredentials(signedAt), want, fmt.Sprintf("%x", sha256.Sum256(body)), service, "eu-west-2", signedAt)
	return err != nil || want.Header.Get("Authorization") != r.Header.Get("Authorization")
}
