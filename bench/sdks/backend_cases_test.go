package sdks

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	"firebase.google.com/go/v4/errorutils"
	"firebase.google.com/go/v4/messaging"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sesv2"
	sestypes "github.com/aws/aws-sdk-go-v2/service/sesv2/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	snstypes "github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/resend/resend-go/v3"
	"github.com/sideshow/apns2"
	"github.com/twilio/twilio-go/client"
	twilioapi "github.com/twilio/twilio-go/rest/api/v2010"
	"google.golang.org/api/gmail/v1"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	"google.golang.org/api/sheets/v4"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/provider"
	"github.com/throttle/throttle/throttletest"
)

// BackendCases are the SDKs for push, SMS and email. Where a provider publishes
// no figure, or one too large to simulate quickly, both sides are given the same one.
func BackendCases() []Case {
	fixed, sliding, bucket := throttletest.FixedWindow, throttletest.SlidingLog, throttletest.TokenBucket
	given := func(d throttle.Destination, plan, rule string, limit budget.Limit) func() throttle.Destination {
		d.Plan = plan
		return func() throttle.Destination { return d.WithLimit(rule, limit) }
	}
	const minute, second = time.Minute, time.Second

	return []Case{
		{"firebase-admin-go", "one device, 240/min", provider.FCM, one(sliding(240, minute)), fcmShape, 240, minute, toDevices(1), messaging.IsQuotaExceeded},
		{"firebase-admin-go", "project, set to 1,200/min", given(provider.FCM(), "", "project", budget.FixedWindow(1200, minute)),
			one(fixed(1200, minute).AtPhase(17 * second)), fcmShape, 1200, minute, toDevices(1000), messaging.IsQuotaExceeded},
		{"apns2", "one device, set to 60/min", given(provider.APNs(), "", "device", budget.SlidingWindow(60, minute)),
			one(sliding(60, minute)), apnsShape, 60, minute, pushToApple, is[apnsThrottle]},
		{"twilio-go", "messages, set to 100/s", given(provider.Twilio(), "", "messages", budget.SlidingWindow(100, second)),
			one(sliding(100, second)), twilioShape, 100, second, via(throttle.New, sendSMS), is[*client.TwilioRestError]},
		{"aws-sdk-go-v2", "SES, set to 14/s", given(provider.SES(), "production", "send", budget.TokenBucket(14, second, 14)),
			one(bucket(14, second, 14)), sesShape, 14, second, viaAWS(sendEmail), is[*sestypes.TooManyRequestsException]},
		{"aws-sdk-go-v2", "SNS, 300/s", provider.SNS, one(sliding(300, second)), snsShape, 300, second, viaAWS(publish), is[*snstypes.ThrottledException]},
		{"resend-go", "10/s from headers", provider.Resend, one(fixed(10, second)), resendShape, 10, second, via(throttle.New, sendByResend), is[*resend.RateLimitError]},
		{"google.golang.org/api", "Gmail, 60 sends/min", provider.Gmail, one(fixed(60, minute)), gmailShape, 60, minute, via(withClientCredentials, sendByGmail), is[*googleapi.Error]},
		{"google.golang.org/api", "Sheets, 60 reads/min", provider.GoogleSheets, one(fixed(60, minute)), sheetsShape, 60, minute, via(withClientCredentials, readSheet), is[*googleapi.Error]},
	}
}

// toDevices takes turns among n devices.
func toDevices(n int) opener {
	return func(config throttle.Config) (*throttle.Transport, sender, error) {
		fcm, tr, err := newMessaging(context.Background(), config, "project", expiringTokens())
		return tr, func(ctx context.Context, nth int) error {
			_, err := fcm.Send(ctx, &messaging.Message{Fid: fmt.Sprint("device-", nth%n)})
			if resp := errorutils.HTTPResponse(err); resp != nil && resp.Header.Get("Throttle-Reason") == "wait_too_long" {
				return fmt.Errorf("%w: %w", throttle.ErrWaitTooLong, err)
			}
			return err
		}, err
	}
}

// apnsThrottle makes an error of what apns2 returns as a response.
type apnsThrottle struct{ error }

func pushToApple(config throttle.Config) (*throttle.Transport, sender, error) {
	apns := apns2.NewClient(tls.Certificate{})
	apns.HTTPClient.Transport = config.Base // the stand-in, in place of the network
	tr, err := throttleAPNs(apns, config)
	return tr, func(ctx context.Context, _ int) error {
		resp, err := apns.PushWithContext(ctx, &apns2.Notification{DeviceToken: Secret, Payload: "{}"})
		switch {
		case err != nil:
			return throttle.Redact(err)
		case resp.Reason == apns2.ReasonTooManyRequests:
			return apnsThrottle{errors.New(resp.Reason)}
		case !resp.Sent():
			return errors.New(resp.Reason)
		}
		return nil
	}, err
}

func sendSMS(tr *throttle.Transport) (sender, error) {
	return func(ctx context.Context, nth int) error {
		message := new(twilioapi.CreateMessageParams).SetTo(fmt.Sprint("+1555", nth)).SetBody("hi")
		_, err := newTwilio(ctx, tr, "AC1", Secret).CreateMessage(message)
		return err
	}, nil
}

// awsConfig has made-up credentials, which are renewed every ten minutes as a role's are.
func awsConfig() aws.Config {
	return aws.Config{Region: "eu-west-2", Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return awsCredentials(time.Now()), nil
	})}
}

func viaAWS(connect func(aws.Config) sender) opener {
	return func(config throttle.Config) (*throttle.Transport, sender, error) {
		sdk := awsConfig()
		tr, err := throttleAWS(&sdk, config)
		return tr, connect(sdk), err
	}
}

func sendEmail(sdk aws.Config) sender {
	ses := sesv2.NewFromConfig(sdk)
	return func(ctx context.Context, nth int) error {
		_, err := ses.SendEmail(ctx, &sesv2.SendEmailInput{
			Destination: &sestypes.Destination{ToAddresses: []string{fmt.Sprint(nth, "@example.com")}},
			Content:     &sestypes.EmailContent{Raw: &sestypes.RawMessage{Data: []byte("Subject: hi\r\n\r\n")}},
		})
		return err
	}
}

func publish(sdk aws.Config) sender {
	topics := sns.NewFromConfig(sdk)
	return func(ctx context.Context, _ int) error {
		_, err := topics.Publish(ctx, &sns.PublishInput{TopicArn: new("arn:aws:sns:eu-west-2:1:news"), Message: new("hi")})
		return err
	}
}

func sendByResend(tr *throttle.Transport) (sender, error) {
	emails := newResend(tr, Secret).Emails
	return func(ctx context.Context, _ int) error {
		_, err := emails.SendWithContext(ctx, &resend.SendEmailRequest{To: []string{"a@example.com"}})
		return err
	}, nil
}

func sendByGmail(tr *throttle.Transport) (sender, error) {
	service, err := newGmail(context.Background(), tr)
	return func(ctx context.Context, _ int) error {
		_, err := service.Users.Messages.Send("me", &gmail.Message{Raw: "aGk="}).Context(ctx).Do()
		return err
	}, err
}

func readSheet(tr *throttle.Transport) (sender, error) {
	service, err := sheets.NewService(context.Background(), option.WithHTTPClient(&http.Client{Transport: tr}))
	return func(ctx context.Context, _ int) error {
		_, err := service.Spreadsheets.Values.Get("sheet", "A1").Context(ctx).Do()
		return err
	}, err
}
