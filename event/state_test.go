package event

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	earlier = time.Unix(1_700_000_000, 0)
	now     = earlier.Add(time.Hour)
)

func TestStateNumbersAndNamesNeverChange(t *testing.T) {
	for i, name := range []string{"pending", "delivered", "dead", "skipped", "quarantined", "claim"} {
		if state, err := ParseState(strings.ToUpper(name)); err != nil || int(state) != i+1 || state.String() != name {
			t.Errorf("%s is %d (%s), %v", name, state, state, err)
		}
	}
	if _, err := ParseState("failed"); err == nil || !strings.Contains(err.Error(), "pending, delivered, dead") {
		t.Errorf("an unknown state gives %v", err)
	}
}

func failing(state State) *Event {
	return &Event{
		State: state, Reason: "why", ReceivedAt: earlier, Turn: 1, HasRequest: true, Request: &Request{},
		Standing:     Standing{Due: now.Add(time.Minute), Failures: 1, FailingFor: time.Second},
		AttemptCount: 1, Attempts: []Attempt{{Number: 1, Answer: "quotes the body"}},
	}
}

func TestTransitions(t *testing.T) {
	addCopy := func(e *Event, now time.Time) bool { return e.AddCopy(&Event{ReceivedAt: now}) }
	for _, c := range []struct {
		name  string
		apply func(*Event, time.Time) bool
		// to has the state after each one in which the method reports true.
		to map[State]State
	}{
		{"copy", addCopy, map[State]State{Dead: Pending}},
		{"replay", (*Event).Replay, map[State]State{Pending: Pending, Delivered: Pending, Dead: Pending, Skipped: Pending}},
		{"discard", (*Event).Discard, map[State]State{
			Pending: Skipped, Delivered: Delivered, Dead: Skipped, Skipped: Skipped, Quarantined: Skipped, Claim: Skipped,
		}},
	} {
		for _, from := range States {
			e := failing(from)
			want, applies := c.to[from]
			if !applies {
				want = from
			}
			if got := c.apply(e, now); got != applies || e.State != want {
				t.Errorf("%s of a %s event: %t, and it is %s", c.name, from, got, e.State)
			}
			if newTurn := e.Turn != 1; newTurn != (want != from || (applies && want == Pending)) {
				t.Errorf("%s of a %s event: turn %d", c.name, from, e.Turn)
			}
			if want == Pending && from != Pending && (e.Standing != Standing{} || e.Reason != "" || e.PendingSince() != now) {
				t.Errorf("%s of a %s event does not start afresh: %+v", c.name, from, e)
			}
		}
	}
}

func TestReplayOfAPendingEventOnlyEndsItsWait(t *testing.T) {
	e := failing(Pending)
	if e.Replay(now); e.Replays != 0 || !e.Due.IsZero() || e.Failures != 1 || e.PendingSince() != earlier {
		t.Errorf("got %+v", e)
	}
}

func TestDiscardLeavesNothingOfTheRequest(t *testing.T) {
	e := failing(Pending)
	e.Discard(now)
	e.Settle(Outcome{Turn: 1, State: Delivered, Attempt: &Attempt{Number: 2, Answer: "was in flight"}})
	if e.Request != nil || e.HasRequest || e.Attempts[0].Answer+e.Attempts[1].Answer != "" || e.Reason != ReasonDiscarded || e.FinishedAt != now {
		t.Errorf("got %+v", e)
	}
	if e.Discard(now) || e.Replay(now) {
		t.Error("an event with no request was discarded or replayed")
	}
}

func TestSettle(t *testing.T) {
	attempt := &Attempt{Number: 2}
	for name, c := range map[string]struct {
		outcome  Outcome
		state    State
		turn     uint32
		attempts int
	}{
		"success":                    {Outcome{Turn: 1, State: Delivered, Attempt: attempt}, Delivered, 2, 2},
		"failure":                    {Outcome{Turn: 1, State: Pending, Attempt: attempt}, Pending, 2, 2},
		"skip":                       {Outcome{Turn: 1, State: Skipped}, Skipped, 2, 1},
		"success of an earlier turn": {Outcome{State: Delivered, Attempt: attempt}, Delivered, 2, 2},
		"death in an earlier turn":   {Outcome{State: Dead, Attempt: attempt}, Pending, 1, 2},
		"skip in an earlier turn":    {Outcome{State: Skipped}, Pending, 1, 1},
		"success before a replay":    {Outcome{State: Delivered, Attempt: &Attempt{Number: 1}}, Pending, 1, 1},
	} {
		c.outcome.At = now
		once, twice := failing(Pending), failing(Pending)
		once.Settle(c.outcome)
		twice.Settle(c.outcome)
		twice.Settle(c.outcome)
		if once.State != c.state || once.Turn != c.turn || len(once.Attempts) != c.attempts || once.FinishedAt.IsZero() != (c.state == Pending) {
			t.Errorf("%s: got %+v", name, once)
		}
		if !reflect.DeepEqual(once, twice) {
			t.Errorf("%s: settling again gave %+v", name, twice)
		}
	}
}

func TestFirstAndLatestAttemptsAreKept(t *testing.T) {
	e := &Event{State: Pending}
	for number := 1; number <= 30; number++ {
		e.Settle(Outcome{Turn: e.Turn, State: Pending, Attempt: &Attempt{Number: number}})
	}
	var kept []int
	for _, attempt := range e.Attempts {
		kept = append(kept, attempt.Number)
	}
	if !slices.Equal(kept, []int{1, 22, 23, 24, 25, 26, 27, 28, 29, 30}) || e.AttemptCount != 30 || e.LastAttempt().Number != 30 {
		t.Errorf("kept %v of %d", kept, e.AttemptCount)
	}
}

func TestStaleness(t *testing.T) {
	facts := Facts{Type: "updated", Object: "sub_1", Version: 5}
	for name, c := range map[string]struct {
		delivered []Version
		want      Staleness
	}{
		"nothing":             {nil, Fresh},
		"older and equal":     {[]Version{{"created", 4, false}, {"updated", 5, false}, {"deleted", 5, true}}, Fresh},
		"newer of other type": {[]Version{{"paused", 6, false}, {"updated", 4, false}}, Stale},
		"newer of same type":  {[]Version{{"paused", 7, false}, {"updated", 6, false}}, Superseded},
		"deleted":             {[]Version{{"deleted", 6, true}, {"paused", 7, false}}, Superseded},
	} {
		if got := facts.Staleness(c.delivered); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
		if got := (&Facts{Type: "updated", Object: "sub_1"}).Staleness(c.delivered); got != Fresh {
			t.Errorf("%s: an event with no version got %d", name, got)
		}
	}
}
