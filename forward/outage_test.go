package forward

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

// All of a GitHub repository's events may well be one entity's.
func TestEventsThatLookLikeAnOutageDoNotHoldTheirEntityForEver(t *testing.T) {
	for name, bad := range map[string]answer{
		"502":  {status: http.StatusBadGateway, after: time.Millisecond},
		"hang": {after: time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, defaultPolicy(), func(w *world) {
				w.setApp(failing(3, bad))
				w.add(about("a", 1), about("a", 2), about("a", 3), about("a", 4), about("a", 5))
				w.pass(15 * time.Minute)
				w.wantDelivered(4, 5)
				if !w.dispatcher.Status().DownSince.IsZero() {
					t.Error("the app is still taken for down")
				}
			})
		})
	}
}

// An app that is being replaced turns new requests away while it finishes the old.
func TestLateAnswerFromAnAppThatIsStoppingHidesNoOutage(t *testing.T) {
	policy := defaultPolicy()
	policy.GiveUpAfter = time.Minute
	for _, finishesAfter := range []time.Duration{15 * time.Millisecond, 25 * time.Millisecond, 3 * time.Second} {
		t.Run(finishesAfter.String(), func(t *testing.T) {
			inWorld(t, policy, func(w *world) {
				w.setApp(failing(1, answer{status: http.StatusOK, after: finishesAfter}))
				w.add(about("b", 1))
				w.pass(time.Millisecond)
				w.setApp(always(http.StatusBadGateway))
				w.add(about("a", 1), about("a", 2), about("a", 3), about("a", 4), about("a", 5))
				w.pass(4 * time.Minute)
				w.setApp(always(http.StatusOK))
				w.pass(2 * time.Second)
				w.wantDelivered(1, 2, 3, 4, 5, 6)
			})
		})
	}
}

// A server with one thread still does the work of requests that have timed out.
func TestRetriesLetASlowAppCatchUp(t *testing.T) {
	inWorld(t, defaultPolicy(), func(w *world) {
		var freeAt time.Duration
		w.setApp(func(*event.Event) answer {
			freeAt = max(freeAt, w.now()) + 14*time.Second
			return answer{status: http.StatusOK, after: freeAt - w.now()}
		})
		w.add(unrelated(20)...)
		w.pass(time.Hour)
		if delivered := w.delivered(); len(delivered) != 20 {
			t.Errorf("%d attempts have delivered only %v", len(w.seen()), slices.Sorted(slices.Values(delivered)))
		}
	})
}

func TestRedirectIsReportedWithoutTheCredentialsInIt(t *testing.T) {
	const location = "https://user:s3cret@example.com/hook/?token=s3cret#s3cret"
	var res result
	res.readAnswer(&http.Response{StatusCode: http.StatusFound, Header: http.Header{"Location": {location}}, Body: io.NopCloser(strings.NewReader("Redirecting to " + location))})
	if strings.Contains(res.Error+res.Answer, "s3cret") || !strings.Contains(res.Error, `"https://example.com/hook/"`) {
		t.Errorf("the error is %q, and the answer %q", res.Error, res.Answer)
	}
}

func TestAppThatFallsOverAgainIsDownAgain(t *testing.T) {
	policy := defaultPolicy()
	policy.GiveUpAfter = time.Minute
	inWorld(t, policy, func(w *world) {
		w.setApp(always(http.StatusBadGateway))
		w.add(unrelated(10)...)
		w.pass(time.Minute)
		status := http.StatusOK
		w.setApp(func(e *event.Event) answer {
			defer func() { status = http.StatusBadGateway }()
			return always(status)(e)
		})
		w.pass(time.Hour)
		w.wantCount(1)
		w.setApp(always(http.StatusOK))
		w.pass(2 * time.Second)
		w.wantCount(10)
	})
}
