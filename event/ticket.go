package event

import (
	"hash/maphash"
	"time"
)

// Ticket is what the scheduler needs to know of a pending event.
type Ticket struct {
	Seq  uint64
	Turn uint32
	// Entity and Tenant are hashes that hold within one process; zero is none.
	// A collision only makes two entities wait for each other.
	Entity, Tenant uint64
	OrderedAt      time.Time
	Due            time.Time
	// Failed is set once the event has had a failure of its own.
	Failed bool
}

var ticketSeed = maphash.MakeSeed()

// Ticket returns the event's ticket for its current turn.
func (e *Event) Ticket() Ticket {
	return Ticket{
		Seq: e.Seq, Turn: e.Turn,
		Entity: hashName(e.Entity), Tenant: hashName(e.Tenant),
		OrderedAt: e.OrderedAt(), Due: e.Due, Failed: e.Failures > 0,
	}
}

func hashName(name string) uint64 {
	if name == "" {
		return 0
	}
	return maphash.String(ticketSeed, name)
}
