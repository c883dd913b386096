package loopback

import (
	"os/exec"
	"sync"
	"testing"
)

func TestPortIsFreeWhileProgramsAreBeingStarted(t *testing.T) {
	var starters sync.WaitGroup
	t.Cleanup(starters.Wait)
	for range 4 {
		starters.Go(func() {
			for t.Context().Err() == nil {
				if err := exec.Command("true").Run(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for range 20 {
		port, err := FreePort()
		if err != nil {
			t.Fatal(err)
		}
		for start := range 200 {
			server, err := Listen("tcp", Address(port))
			if err != nil {
				t.Fatalf("after %d starts and stops: %v", start, err)
			}
			server.Close()
		}
	}
}
