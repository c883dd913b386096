package bolt

import "github.com/caddywebhookinbox/caddy-webhook-inbox/event"

// The hand-off holds at most handOffSlots events of at most handOffSize bytes.
const (
	handOffSlots = 1024
	handOffSize  = 16 << 10
)

// handOff keeps the latest pending events as they were added, so that a first
// attempt that follows soon need not read its event back. The file is the truth:
// an event leaves when it is changed, taken, or overwritten by a later one.
type handOff [handOffSlots]*event.Event

// handOffChange adds an event, or with none, says that one has changed.
type handOffChange struct {
	seq   uint64
	event *event.Event
}

func (h *handOff) apply(changes []handOffChange) {
	for _, change := range changes {
		if change.event == nil {
			h.take(change.seq)
		} else {
			h[change.seq%handOffSlots] = change.event
		}
	}
}

func (h *handOff) take(seq uint64) (e *event.Event) {
	if slot := &h[seq%handOffSlots]; *slot != nil && (*slot).Seq == seq {
		e, *slot = *slot, nil
	}
	return e
}
