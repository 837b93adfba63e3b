package standin_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/throttle/throttle/examples/facebook-messaging/standin"
)

func post(graph *standin.Graph, page, to, message string) string {
	body := fmt.Sprintf(`{"messaging_type":"UPDATE","recipient":{"id":%q},"message":%s}`, to, message)
	req, err := http.NewRequest(http.MethodPost, "https://graph.example/v27.0/me/messages", strings.NewReader(body))
	if err != nil {
		log.Fatal(err)
	}
	req.Header.Set("Authorization", "Bearer "+standin.Token(page))
	resp, err := graph.RoundTrip(req)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(resp.Body)
	return fmt.Sprint(resp.StatusCode, " ", string(answer))
}

func Example() {
	graph := &http.Client{Transport: standin.New()}
	for _, message := range []string{`{"text":"Hello"}`, `{}`} {
		body := `{"messaging_type":"UPDATE","recipient":{"id":"42"},"message":` + message + `}`
		req, err := http.NewRequest(http.MethodPost, "https://graph.example/v27.0/me/messages", strings.NewReader(body))
		if err != nil {
			log.Fatal(err)
		}
		req.Header.Set("Authorization", "Bearer "+standin.Token("1001"))
		resp, err := graph.Do(req)
		if err != nil {
			log.Fatal(err)
		}
		answer, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		fmt.Print(resp.StatusCode, " ", string(answer))
	}
	// Output:
	// 200 {"message_id":"m_1","recipient_id":"42"}
	// 400 {"error":{"message":"(#100) Invalid parameter","type":"OAuthException","code":100,"fbtrace_id":"standin"}}
}

func TestEachPageHasItsOwnLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		graph := standin.New()
		var calls sync.WaitGroup
		for i := range 50 {
			calls.Go(func() { post(graph, "1", fmt.Sprint(i), `{"text":"Hello"}`) })
			calls.Go(func() { post(graph, "2", fmt.Sprint(i), `{"attachment":{"type":"video"}}`) })
			calls.Go(func() { post(graph, "3", "7", `{"text":"Hello"}`) })
		}
		calls.Wait()
		want := standin.Counts{Delivered: 40 + 10 + 1, Duplicates: 39, Throttled: 10 + 40 + 10}
		if got := graph.Counts(); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
