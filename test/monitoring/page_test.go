package monitoring

import (
	"fmt"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

const (
	longTime = "3600000"
	// lockNames is a script that lists the locks on the page.
	lockNames = `$$("#locks td:first-child a").map((a) => a.textContent)`
)

// visit opens a node's page. login is USER:PASSWORD, or empty.
func (w watched) visit(node *harness.Node, login string) *browser {
	b := newBrowser(w.t)
	if login != "" {
		login += "@"
	}
	b.open("http://" + login + w.ports[node])
	return b
}

func hold(node *harness.Node, name, owner string, options ...string) (token string) {
	return node.Do(append([]string{"LOCK.ACQUIRE", name, owner, longTime}, options...)...).Text
}

func queue(t *testing.T, node *harness.Node, name, owner string, options ...string) {
	node.Dial(t).Send(append([]string{"LOCK.ACQUIRE", name, owner, longTime, "WAIT", longTime}, options...)...)
}

// holdMany takes the locks job:0, job:1 and so on.
func holdMany(node *harness.Node, count int) {
	node.Do("EVAL", "for i = 0, ARGV[1] - 1 do redis.call('LOCK.ACQUIRE', 'job:' .. i, 'worker', ARGV[2]) end", "0", fmt.Sprint(count), longTime)
}

func TestLongThePageFindsTheLockThatIsWaitedFor(t *testing.T) {
	needBrowser(t)
	w := newWatched(t, 1)
	w.RequirePassword(password)
	w.Start()
	node := w.Nodes[0]
	holdMany(node, 500)
	token := hold(node, "nightly", "ann", "NOTE", "month end")
	queue(t, node, "nightly", "bob")

	b := w.visit(node, "default:"+password)
	b.shows("#locks tr", "nightly", "ann", "token "+token, "month end", "bob waiting")
	b.shows("body", "n1 (this node)", node.Addr, "leader", "1 call is waiting", "501 held, 1 waiting", "There are more")
	b.search("b:499")
	b.await(lockNames, "[job:499]")
	b.search("job:49")
	b.await(lockNames+".length", "11")
	b.run(`$("#locks a").click()`)
	b.await(lockNames, "[job:49]")
	b.await(`$("#search").value`, `"job:49"`)
	b.run("history.back()")
	b.await(lockNames+".length", "11")
	b.search("nothing")
	b.shows("#lock-note", "No lock")

	// A user's three locks are the last of 504 by name, and it may not see all that its waiter needs.
	node.Do("ACL", "SETUSER", "shop", "on", ">pw", "+info", "+lock.info", "%R~shop:*")
	hold(node, "shop:a", "cy")
	hold(node, "shop:b", "cy")
	node.Dial(t).Send("LOCK.ACQUIREALL", "3", "nightly", "shop:b", "shop:c", "di", longTime, "WAIT", longTime)
	b = w.visit(node, "shop:pw")
	b.await(lockNames, "[shop:b shop:c shop:a]")
	b.shows("#locks tr:nth-child(2)", "Nobody", "also needs shop:b 1 other lock")
	b.await(`document.documentElement.outerHTML.includes("nightly")`, "false")
	b.search(`"nightly"`)
	b.shows("#lock-note", "you may not read it")
}

func TestLongThePageShowsLocksAsTheToolDoes(t *testing.T) {
	needBrowser(t)
	w := newWatched(t, 1)
	w.Start()
	node := w.Nodes[0]
	const name, owner, note = `<img src=x onerror=document.body.remove()>`, `</td><b>owner</b>`, `<script>alert(1)</script> &amp; é`
	hold(node, name, owner, "NOTE", note)
	hold(node, "builds", "ann", "LIMIT", "3")
	hold(node, "catalog", "writer")
	queue(t, node, "catalog", "reader", "SHARED")
	hold(node, "x\xff", "first")
	hold(node, "x\xfe", "second\n")
	hold(node, "x\u202egpj.exe", "third", "NOTE", "\u200f")

	b := w.visit(node, "")
	b.shows("#locks", name, owner, note, "builds semaphore(3)", `"x\xff"`, `"x\xfe"`, `"second\n"`, `"x\u202egpj.exe"`, `"\u200f"`)
	b.shows("#locks tr td", "catalog exclusive")
	b.shows("#locks ol", "reader", "shared")
	b.run(`$$("#locks a").find((a) => a.textContent.includes("xff")).click()`)
	b.await(`$$("#locks li > :first-child").map((owner) => owner.textContent)`, "[first]")
}

func TestLongThePageShowsHowGrantsEnded(t *testing.T) {
	needBrowser(t)
	w := newWatched(t, 1)
	w.Start()
	node := w.Nodes[0]
	node.Do("LOCK.ACQUIRE", "job", "<b>ann</b>", "1", "NOTE", "month end")
	token := hold(node, "job", "bob", "WAIT", longTime)
	node.Do("LOCK.BREAK", "job")
	hold(node, "job", "cy")
	node.Do("LOCK.RELEASE", "job", "cy")
	holdMany(node, 30)

	const events = `$$("#history td:last-child > :first-child").map((kind) => kind.textContent)`
	b := w.visit(node, "")
	b.shows("#locks", "job:29")
	b.await(`$("#history-section").hidden`, "true")
	b.search("job")
	b.await(events+".length", "20")
	b.shows("#history-note", "older events")
	b.search(`"job"`)
	b.await(events, "[released granted broken granted expired granted]")
	b.shows("#lock-note", "This lock is free")
	b.shows("#history tr:nth-child(3)", "bob", "token "+token, "broken", "default at 127.0.0.1:")
	b.shows("#history tr:nth-child(5)", "<b>ann</b>", "month end", "expired")
	b.await(`Math.abs(Date.parse($("#history .facts").innerText) - Date.now()) < 600e3`, "true")
	node.Do("CONFIG", "SET", "lock-history-length", "0")
	b.shows("#history-note", "lock-history-length is 0")
}

func TestLongASelectionOutlastsRefreshes(t *testing.T) {
	needBrowser(t)
	w := newWatched(t, 1)
	w.Start()
	node := w.Nodes[0]
	hold(node, "a", "ann")
	token := hold(node, "m", "bob")
	b := w.visit(node, "")
	b.await(lockNames, "[a m]")
	b.run(`const text = $$("#locks .token")[1].firstChild; getSelection().setBaseAndExtent(text, 0, text, text.length)`)

	// Its row moves down, and then up, and its times change.
	hold(node, "b", "cy")
	b.await(lockNames, "[a b m]")
	queue(t, node, "m", "di")
	b.await(lockNames, "[m a b]")
	if got := b.run("getSelection().toString()"); got != token {
		t.Errorf("%q is selected, in place of %s", got, token)
	}
}

func TestLongThePageIsReadableOnAPhone(t *testing.T) {
	needBrowser(t)
	w := newWatched(t, 1)
	w.Start()
	node, long := w.Nodes[0], strings.Repeat("W", 500)
	hold(node, long, long, "NOTE", long)
	hold(node, "reconciliation", "accountant", "LIMIT", "1", "NOTE", "quarterly statements")
	queue(t, node, "reconciliation", "understudy", "LIMIT", "1")
	b := w.visit(node, "")
	b.shows("#locks", "understudy")

	const brokenWords = `
		const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range();
		while (texts.nextNode()) {
			for (const word of texts.currentNode.data.matchAll(/\b\w{2,20}\b/g)) {
				range.setStart(texts.currentNode, word.index);
				range.setEnd(texts.currentNode, word.index + word[0].length);
				if (range.getClientRects().length > 1) broken.push(word[0]);
			}
		}
		broken`
	// Each label of a time must be under the place of that time, and clear of the next.
	const misplacedLabels = `
		const plot = $("#throughput").getBoundingClientRect(), labels = $$("#throughput .time");
		labels.length < 4 ? "too few" : labels.filter((label, i) => {
			const box = label.getBoundingClientRect(), age = (plot.right - (box.left + box.right) / 2) / plot.width * 300e3;
			const time = new Date(Date.now() - age + 5e3);
			return !time.toTimeString().startsWith(label.textContent) || time.getSeconds() > 12 || box.left < labels[i + 1]?.getBoundingClientRect().right;
		}).map((label) => label.textContent)`
	for _, width := range []int{1200, 390} {
		b.resize(width, 800)
		b.await("[innerWidth, document.documentElement.scrollWidth]", fmt.Sprint([]int{width, width}))
		b.await(brokenWords, "[]")
		b.await(`$$("#locks tr").every((row) => row.offsetHeight < 220)`, "true")
		b.await(misplacedLabels, "[]")
	}
	b.run(`$$("#locks a").at(-1).click()`)
	b.shows("#history", "granted")
	b.await("document.documentElement.scrollWidth", "390")
	b.await(`const name = $("#locks a"); name.textContent.length === 500 && name.scrollHeight === name.clientHeight`, "true")
}

func TestLongThePageShowsMemoryDiskAndLatency(t *testing.T) {
	needBrowser(t)
	w := newWatched(t, 1, "--memory-limit", "768MiB")
	w.Start()
	node := w.Nodes[0]
	node.Do("SETRANGE", "large", "3145728", "x")
	b := w.visit(node, "")
	b.shows("#capacity", "Keys 3 MiB of 256 MiB", "Locks 0 B of 96 MiB", "of 768 MiB")
	b.await(`/^Disk\s+[\d.,]+ \w+ of [\d.,]+ \w+$/.test($("#capacity tr:last-child").innerText)`, "true")
	b.await(`$$("#latency path").map((line) => line.getAttribute("d") !== "")`, "[true true true]")
	node.Do("CONFIG", "SET", "maxmemory", "1mb")
	b.shows("#verdict", "refused with OOM", "maxmemory")
	b.shows("#capacity .bad", "3 MiB of 1 MiB")
}
