package monitoring

import (
	"testing"
	"time"
)

func TestLongThePageOfAPausedNodeIsMarkedStale(t *testing.T) {
	needBrowser(t)
	w := newWatched(t, 1)
	w.Start()
	node := w.Nodes[0]
	holdMany(node, 100)
	b := w.visit(node, "")
	b.shows("#locks", "job:99")
	b.await(`$("#throughput path").getAttribute("d").includes("L")`, "true")
	b.await("document.title", "Latchkey n1")
	b.run("scrollTo(0, document.body.scrollHeight)")

	// The page's clock runs for exactly 5 s, however loaded the machine is.
	node.Pause()
	b.call("Emulation.setVirtualTimePolicy", object{"policy": "advance", "budget": 5000})
	b.await(`/^Stale for \d+ s · Latchkey n1$/.test(document.title)`, "true")
	b.shows("#stale", "Stale: this is from", " s ago")
	b.await(`scrollY > 1000 && document.elementFromPoint(innerWidth / 2, 10).id`, "stale")

	// A page on the real clock recovers by itself, and its plot leaves the pause empty.
	node.Resume()
	b = w.visit(node, "")
	b.await("document.title", "Latchkey n1")
	node.Pause()
	pausedAt := time.Now()
	b.shows("#stale", "The node does not answer")
	time.Sleep(6*time.Second - time.Since(pausedAt))
	node.Resume()
	b.await(`[document.title, $("#stale").hidden]`, "[Latchkey n1 true]")
	b.await(`
		const gaps = $("#throughput path").getAttribute("d").matchAll(/([\d.]+),[\d.]+(?:h0)?M([\d.]+)/g);
		[...gaps].some(([, from, to]) => (to - from) / 100 * 300 > 5.9)`, "true")
}

func TestLongThePageSaysWhichNodesAreDown(t *testing.T) {
	needBrowser(t)
	w := newWatched(t, 3)
	w.RequirePassword(password)
	w.Start()
	own, second, third := w.Nodes[0], w.Nodes[1], w.Nodes[2]
	own.Do("ACL", "SETUSER", "viewer", "on", ">pw", "+info", "+lock.info", "%R~*")
	hold(own, "nightly", "ann")
	w.Lead(third)
	b := w.visit(own, "viewer:pw")
	b.shows("#verdict", "every member is up")

	third.Kill()
	b.shows("#members tr:nth-child(3)", "down unknown")
	b.shows("#verdict", "n3 is down")

	second.Kill()
	b.shows("#verdict", "Not serving")
	b.run(`document.body.replaceChildren(); location.reload()`)
	b.shows("#verdict", "Not serving", "password cannot be checked", "n2 cannot be reached", "n3 cannot be reached")
	b.shows("#members", "n1 (this node) reachable", "n2 unreachable", "n3 unreachable")
	b.await("document.title", "Not serving · Latchkey n1")

	second.Start()
	b.await(lockNames, "[nightly]")
	b.shows("#members tr:nth-child(2)", second.Addr, " up ")
}
