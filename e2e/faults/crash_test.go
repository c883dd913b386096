//go:build linux && (amd64 || arm64)

package faults

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/e2e/harness"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/e2e/process"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/testenv"
)

// atCall lets some calls pass, and from then on leaves them to another fault.
func atCall(passing int, then fault) fault {
	return func(call diskCall) unix.Errno {
		if passing--; passing >= 0 {
			return 0
		}
		return then(call)
	}
}

func crashing(diskCall) unix.Errno { return crash }

// atSync does one thing to a sync that is soon to come, and then leaves the calls
// to another fault. A commit has two, and much depends on which it is.
func atSync(random *rand.Rand, errno unix.Errno, then fault) fault {
	passing := random.IntN(2)
	return func(call diskCall) unix.Errno {
		if passing < 0 {
			return then(call)
		}
		if call.kind == syncCall {
			if passing--; passing < 0 {
				return errno
			}
		}
		return 0
	}
}

// live runs one life under load: some events are acknowledged, and then the server
// is killed, by a fault or else at a moment that has nothing to do with the disk.
func (r *rig) live(events int, ending fault) {
	// An event that has already reached the app cannot be seen to be lost.
	r.app.down.Store(r.random.IntN(4) == 0)
	pause := time.Duration(r.random.IntN(2000)) * time.Microsecond
	if !r.start() {
		r.kill()
		return
	}
	if events == 0 && ending != nil {
		r.disk.inject(ending)
	}
	defer r.provider.send()()
	defer r.kill()
	switch {
	case !r.awaitAcknowledged(events):
	case ending == nil:
		time.Sleep(pause)
	default:
		if events > 0 {
			r.disk.inject(ending)
		}
		r.await("the crash", func() bool { return false })
	}
}

func (r *rig) anyEnding() fault {
	switch r.random.IntN(3) {
	case 0:
		return atCall(r.random.IntN(40), crashing)
	case 1:
		return atSync(r.random, crash, healthy)
	}
	return nil
}

func (r *rig) losePower(survival float64) { harness.Check(r.t, r.disk.losePower(survival)) }

func (r *rig) anySurvival() float64 { return []float64{0, 0.1, 0.5, 0.9}[r.random.IntN(4)] }

func TestKills(t *testing.T) {
	r := newRig(t, false)
	events := byForm(10_000, 1_000_000)
	for left := byForm(20, 1000); left > 0 && r.ledger.clean(); left-- {
		share := max(events-r.ledger.totals().acknowledged, left) / left
		if left > 1 {
			share = r.random.IntN(2 * share)
		}
		r.live(share, r.anyEnding())
	}
	r.finish()
}

func (r *rig) cutPowerOften(cuts int) {
	for cut := 0; cut < cuts && r.ledger.clean(); cut++ {
		r.live(1+r.random.IntN(500), r.anyEnding())
		r.losePower(r.anySurvival())
	}
}

func TestPowerLoss(t *testing.T) {
	r := newRig(t, false)
	r.cutPowerOften(byForm(15, 200))
	r.finish()
}

// A commit whose last sync never came is in the kernel's cache, and so is read
// back, but is not on the drive. The next must not build on it as if it were.
func TestPowerLossSoonAfterAnotherFault(t *testing.T) {
	r := newRig(t, false)
	r.provider.refusal = http.StatusServiceUnavailable
	for round := 0; round < byForm(16, 150) && r.ledger.clean(); round++ {
		soon := atSync(r.random, crash, healthy)
		if round%2 == 0 {
			r.live(100, atSync(r.random, unix.EIO, soon))
		} else {
			r.live(100, atSync(r.random, crash, healthy))
			r.live(0, soon)
		}
		r.losePower(0.5)
	}
	r.finish()
}

func TestFaultsWhileTheStoreIsCreated(t *testing.T) {
	for name, errno := range map[string]unix.Errno{"power loss": crash, "full disk": unix.ENOSPC} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, false)
			for passing := 0; r.ledger.clean(); passing++ {
				r.disk.inject(atCall(passing, func(diskCall) unix.Errno { return errno }))
				if r.tryStart() == nil {
					break
				}
				r.kill()
				if errno == crash {
					r.losePower(0.7)
				}
				r.start()
				r.kill()
				r.losePower(1)
				harness.Check(t, os.Remove(r.storePath()))
				r.losePower(1)
			}
			r.kill()
			r.live(50, nil)
			r.losePower(0)
			r.finish()
		})
	}
}

// Compaction copies the store to a new file, which then takes its name.
func TestPowerLossDuringCompaction(t *testing.T) {
	r := newRig(t, false)
	for round := 0; round < byForm(3, 24) && r.ledger.clean(); round++ {
		r.configure("", "")
		r.ledger.with(func() { r.ledger.size = 200_000 })
		r.app.down.Store(false)
		if !r.start() {
			break
		}
		stop := r.provider.send()
		r.awaitAcknowledged(250)
		stop()
		r.awaitDrained()
		r.caddy.Stop()

		// The bodies expire, and leave the file nearly empty.
		r.configure("retention 1ms", "")
		r.ledger.with(func() { r.ledger.size = 200 })
		afterRename, begun, ending := round%3 > 0, false, atCall(r.random.IntN(60), crashing)
		copying := false
		r.live(0, func(call diskCall) unix.Errno {
			copying = copying || (call.kind == writeCall && call.name != storeName)
			if copying && !begun {
				_, err := os.Stat(r.storePath() + ".compacting")
				begun = !afterRename || err != nil
			}
			if !begun {
				return 0
			}
			return ending(call)
		})
		r.losePower([]float64{0.5, 0, 0.5}[round%3])
	}
	r.finish()
}

// A suite that passes is worth something only if it can fail.
func TestSuiteCatchesAStoreThatDoesNotSync(t *testing.T) {
	r := newRig(t, false)
	r.caddy.Binary = buildWithoutSyncing(t)
	r.cutPowerOften(3)
	r.audit()
	if r.ledger.clean() {
		t.Fatal("three power cuts showed nothing wrong with a store that does not sync")
	}
	r.ledger.with(func() {
		for kind, cases := range r.ledger.breaches {
			t.Logf("caught: %s, %d times; first: %.300s", kind, len(cases), cases[0])
		}
	})
}

// buildWithoutSyncing builds Caddy with one line of the store changed.
func buildWithoutSyncing(t *testing.T) string {
	dir := harness.TempDir(t)
	original, err := filepath.Abs(filepath.Join(testenv.Root(), "dedupe", "bolt", "file.go"))
	harness.Check(t, err)
	source, err := os.ReadFile(original)
	harness.Check(t, err)
	before, after, found := strings.Cut(string(source), "&bbolt.Options{")
	if !found {
		t.Fatalf("%s no longer sets bbolt's options", original)
	}
	changed, overlay, binary := filepath.Join(dir, "file.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "caddy")
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {original: changed}})
	harness.Check(t, err)
	harness.Check(t, os.WriteFile(changed, []byte(before+"&bbolt.Options{NoSync: true,"+after), 0o600))
	harness.Check(t, os.WriteFile(overlay, replacements, 0o600))
	harness.Check(t, process.Build(binary, "-overlay", overlay))
	return binary
}
