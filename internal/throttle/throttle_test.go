package throttle

import (
	"fmt"
	"testing"
	"time"
)

var start = time.Unix(1e9, 0)

func allowed(l *Limiter, tries int, now time.Time, client func(int) string) (n int) {
	for i := range tries {
		if l.Take(client(i), now) == Allowed {
			n++
		}
	}
	return n
}

func TestOneClientGetsItsShare(t *testing.T) {
	for name, client := range map[string]func(int) string{
		"IPv4, mapped or not": func(i int) string { return []string{"192.0.2.1", "::ffff:192.0.2.1"}[i%2] },
		"an IPv6 /64":         func(i int) string { return fmt.Sprintf("2001:db8::%x", i) },
		"no address":          func(i int) string { return []string{"", "@"}[i%2] },
	} {
		l := New(Rate{3, time.Second}, Rate{4, time.Millisecond})
		for _, step := range []struct {
			after time.Duration
			want  int
		}{{0, 3}, {time.Second / 2, 0}, {2 * time.Second, 2}, {time.Hour, 3}} {
			if got := allowed(l, 100, start.Add(step.after), client); got != step.want {
				t.Errorf("%s: %d allowed after %s, want %d", name, got, step.after, step.want)
			}
		}
		if got := allowed(l, 100, start.Add(time.Hour), func(i int) string { return fmt.Sprint("198.51.100.", i) }); got != 1 {
			t.Errorf("%s: others got %d, want the 1 that was left of the total", name, got)
		}
	}
}

func TestManyClientsShareTheTotalInBoundedMemory(t *testing.T) {
	l := New(Rate{3, time.Second}, Rate{10, time.Second})
	if got := allowed(l, 50_000, start, func(i int) string { return fmt.Sprintf("2001:db8:%x::1", i) }); got != 10 {
		t.Errorf("%d allowed, want 10", got)
	}
	if len(l.clients) > slots {
		t.Errorf("%d clients are remembered", len(l.clients))
	}
}
