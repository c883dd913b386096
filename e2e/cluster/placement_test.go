package cluster

import (
	"fmt"
	"testing"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/e2e/harness"
)

func TestInboxesSpreadOverTheNodes(t *testing.T) {
	c := newCluster(t)
	names := []string{"a", "b", "c"}
	c.startWith(func(node int) (site string) {
		for _, name := range names {
			site += inboxFor(node, "/"+name, harness.Secret, c.app.Addr, "name "+name)
		}
		return site
	})
	sent := 0
	harness.Eventually(t, "each node delivers one inbox", func() bool {
		owners := map[int]bool{}
		for _, name := range names {
			sent++
			id := fmt.Sprint("evt_", sent)
			c.nodes[0].Sender("stripe", "/"+name).Accepted(stripeEvent(id))
			owners[nodeOf(c.app.WaitEvent(1, id)[0])] = true
		}
		return len(owners) == len(names)
	})
	c.nodes[0].WaitDrained()
	if arrived := len(c.app.Arrivals()); arrived != sent {
		t.Errorf("%d events arrived, of %d", arrived, sent)
	}
}

// Each node has an app of its own, as a sidecar does.
func TestOwnerWithoutAnAppLetsAnotherNodeTry(t *testing.T) {
	c := newCluster(t)
	apps := []*harness.App{harness.NewApp(t), harness.NewApp(t), harness.NewApp(t)}
	c.startWith(func(node int) string { return inboxFor(node, "/hook", harness.Secret, apps[node].Addr, "") })
	c.nodes[0].WaitLog("now delivers the inbox")
	apps[2].Up()
	for i := range c.nodes {
		c.sender(i).Accepted(stripeEvent(fmt.Sprint("evt_", i)))
	}
	c.nodes[0].WaitLog("handing the inbox over", "cannot reach the app")
	c.nodes[0].WaitDrained()
	if arrived := harness.EventIDs(apps[2].Arrivals()); len(arrived) != len(c.nodes) {
		t.Errorf("the app that is up got %v", arrived)
	}
}
