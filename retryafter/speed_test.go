package retryafter_test

import (
	"testing"
	"time"

	"github.com/throttle/throttle/retryafter"
)

var usualResponses = map[string]string{
	"none":      "",
	"trio":      trio,
	"GitHub":    quotaTests["GitHub"].lines,
	"draft 06":  quotaTests["draft 06"].lines,
	"draft 07":  quotaTests["draft 07"].lines,
	"draft 08":  draft8,
	"OpenAI":    quotaTests["OpenAI"].lines,
	"Anthropic": quotaTests["Anthropic"].lines,
}

func TestUsualResponsesAllocateNothing(t *testing.T) {
	for name, lines := range usualResponses {
		h, room := header(ordinary+lines), make(quotas, 0, 4)
		if n := testing.AllocsPerRun(100, func() {
			retryafter.AppendQuotas(room, h, now)
			retryafter.Stated(h, now)
		}); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func BenchmarkAppendQuotas(b *testing.B) {
	for name, lines := range usualResponses {
		h, room := header(ordinary+lines), make(quotas, 0, 4)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				retryafter.AppendQuotas(room, h, time.Time{})
			}
		})
	}
}
