package provider_test

import (
	"fmt"
	"testing"
	"time"
)

func TestSNS(t *testing.T) {
	in := func(region, form string) call { return post("sns."+region+".amazonaws.com/", "Action="+form) }
	batch := func(topic string, groups ...string) string {
		form := "PublishBatch&TopicArn=arn%3A" + topic
		for i, group := range groups {
			form += fmt.Sprintf("&PublishBatchRequestEntries.member.%d.Id=x&PublishBatchRequestEntries.member.%[1]d.MessageGroupId=%s", i+1, group)
		}
		return form
	}
	ten := batch("t", make([]string, 10)...)
	publish := in("eu-west-2", "Publish&TopicArn=arn%3At")
	fifo := func(topic, group string) call {
		return in("eu-west-2", "Publish&TopicArn="+topic+".fifo&MessageGroupId="+group)
	}
	tooFast := awsError(429, "Throttled", "Rate exceeded")

	checkProfile(t, "sns",
		limitCase{"publish-largest", in("us-east-1", ten), 3000, nil, []call{publish}},
		limitCase{"publish-large", in("eu-west-1", ten), 900, nil, []call{in("us-west-2", ten)}},
		limitCase{"publish-medium", post("sns.ap-southeast-2.api.aws/", "Action="+ten), 150, nil, nil},
		limitCase{"publish", publish, 300, []call{in("eu-west-2", "Publish&PhoneNumber=1")}, []call{signedBy("AKIA2", publish), fifo("t", "g"), in("eu-west-3", ten)}},
		limitCase{"fifo", fifo("#", "g"), 3000, nil, []call{publish}},
		limitCase{"fifo-topic", in("us-east-1", "Publish&TopicArn=t.fifo&MessageGroupId=#"), 3000, nil, []call{in("us-east-1", "Publish&TopicArn=u.fifo&MessageGroupId=g")}},
		limitCase{"fifo-group", fifo("t", "g"), 300, nil, []call{fifo("t", "h"), fifo("u", "g")}},
		limitCase{"fifo-group", in("eu-west-2", batch("t.fifo", "g%3A1", "h", "g%3A1")), 150, []call{fifo("arn:t", "g:1")}, nil},
		limitCase{"manage-largest", in("us-east-1", "CreatePlatformEndpoint"), 3000, nil, nil},
		limitCase{"manage-large", in("us-west-2", "CreatePlatformEndpoint"), 900, nil, nil},
		limitCase{"manage-medium", in("us-east-2", "CreatePlatformEndpoint"), 150, nil, nil},
		limitCase{"manage", in("eu-west-2", "CreatePlatformEndpoint"), 30, nil, []call{in("eu-west-2", "DeleteEndpoint"), publish}},
		limitCase{"subscribe", in("us-east-1", "Subscribe"), 100, nil, nil},
		limitCase{"list", in("us-east-1", "ListTopics"), 30, nil, nil},
		limitCase{"opt-out", in("us-east-1", "CheckIfPhoneNumberIsOptedOut"), 50, nil, nil},

		replyCase{"rate", publish, tooFast, throttled, backoff, nil, []call{in("eu-west-2", "Subscribe")}},
		replyCase{"rate as a 400", publish, awsError(400, "Throttling", "Rate exceeded").with("X-Amz-Retry-After", "3000"), throttled, 3 * time.Second, nil, nil},
		replyCase{"group", fifo("t", "g"), tooFast, throttled, backoff, nil, []call{fifo("t", "h"), publish}},
		replyCase{"too many topics", in("eu-west-2", "CreateTopic"), awsError(403, "TopicLimitExceeded", ""), final, 0, nil, nil},
		replyCase{"part of a batch", in("eu-west-2", ten), answer{body: "<R><Failed><member><Code>Throttled</Code></member></Failed></R>"}, passed, 0, nil, nil},

		recipientCase{"groups", fifo("t", "#"), tooFast},
	)
}
