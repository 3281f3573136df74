package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/latchkey-kv/latchkey/cmd/latchkey/replication"
	"github.com/latchkey-kv/latchkey/internal/cli/endpoint"
)

const (
	measureInterval = 250 * time.Millisecond
	// logInterval is how often the lag is printed where there is no terminal to redraw it on.
	logInterval = 5 * time.Second
)

// keepMeasuring asks the source how far it has got, and does so at once when stopping ends.
func (f *follower) keepMeasuring(ctx, stopping context.Context) {
	for waking := stopping; ctx.Err() == nil; sleep(waking, measureInterval) {
		if waking.Err() != nil {
			waking = ctx
		}
		asked := time.Now()
		text, err := f.source.client.Info(ctx, "replication").Result()
		info := endpoint.ParseInfo(text)
		if offset, parseErr := strconv.ParseInt(info["master_repl_offset"], 10, 64); err == nil && parseErr == nil {
			at := replication.Position{History: info["master_replid"], Offset: offset}
			f.lag.Observe(replication.Reading{Position: at, Asked: asked, Answered: time.Now()})
		}
	}
}

// keepShowing runs apart from the measuring, so the lag grows while the source is silent.
func (f *follower) keepShowing(ctx context.Context) {
	for sleep(ctx, measureInterval) {
		const fresh = 4 * measureInterval
		asOf, bytes := f.lag.AsOf(), f.lag.Bytes()
		switch behind := time.Since(asOf); {
		case asOf.IsZero():
			f.display.update(false, fmt.Sprintf("Catching up: lag %d bytes", bytes))
		case behind < fresh:
			f.display.update(true, fmt.Sprintf("In step: lag %v, %d bytes", f.lag.Waiting().Round(time.Millisecond), bytes))
		default:
			f.display.update(false, fmt.Sprintf("Behind: lag %v, %d bytes or more", roughly(behind), bytes))
		}
	}
}

// lagDisplay is one line on standard error. The zero lagDisplay is hidden.
type lagDisplay struct {
	mu               sync.Mutex
	isShown, isDrawn bool
	wasInStep        bool
	logged           time.Time
}

func (d *lagDisplay) update(isInStep bool, text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case !d.isShown:
	case term.IsTerminal(int(os.Stderr.Fd())):
		fmt.Fprint(os.Stderr, eraseLine, text)
		d.isDrawn = true
	case isInStep != d.wasInStep || time.Since(d.logged) >= logInterval:
		fmt.Fprintln(os.Stderr, text)
		d.wasInStep, d.logged = isInStep, time.Now()
	}
}

const eraseLine = "\r\x1b[K"

func (d *lagDisplay) show() { d.change(func() { d.isShown, d.logged = true, time.Time{} }) }
func (d *lagDisplay) hide() { d.change(func() { d.isShown = false }) }

func (d *lagDisplay) warn(format string, args ...any) { d.change(func() { warn(format, args...) }) }

// change erases the line first.
func (d *lagDisplay) change(do func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.isDrawn {
		fmt.Fprint(os.Stderr, eraseLine)
		d.isDrawn = false
	}
	do()
}
