package sdk

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/internal/cli/certs"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// goDriverVariable turns this test program into the Go client's driver.
const goDriverVariable = "LATCHKEY_GO_DRIVER"

var _ = register("go", func(*testing.T) *exec.Cmd {
	cmd := exec.Command(os.Args[0])
	cmd.Env = harness.Environ(goDriverVariable+"=1", "GORACE=halt_on_error=1")
	return cmd
})

type goRequest struct {
	ID, Lease, Limit   int
	Since              int64
	Count              int
	Op                 string
	Addrs, Names, Keys []string
	Password, CA       string
	Timeout, TTL       int
	Wait               *int
	Shared, Watch      bool
	Name, Note, Owner  string
	Key, Value         string
	Command            []any
	Commands           [][]any
}

type goDriver struct {
	client *client.Client
	leases sync.Map // by the id of the request

	writing sync.Mutex
}

func driveGoClient() {
	var d goDriver
	for input := json.NewDecoder(os.Stdin); ; {
		var r goRequest
		if input.Decode(&r) != nil {
			return
		}
		go func() {
			if value, err := d.serve(context.Background(), r); err != nil {
				d.write(message{ID: r.ID, Error: goErrorName(err), Message: err.Error()})
			} else {
				d.write(message{ID: r.ID, Value: value})
			}
		}()
	}
}

func (d *goDriver) write(m message) {
	d.writing.Lock()
	defer d.writing.Unlock()
	_ = json.NewEncoder(os.Stdout).Encode(m)
}

func (d *goDriver) serve(ctx context.Context, r goRequest) (any, error) {
	switch r.Op {
	case "connect":
		return nil, d.connect(ctx, r)
	case "lock":
		lease, err := d.client.LockAll(ctx, r.Names, r.lockOptions()...)
		if err != nil {
			return nil, err
		}
		return d.keep(r.ID, lease), nil
	case "campaign":
		leadership, err := d.client.Election(r.Name, client.TTL(millis(r.TTL))).Campaign(ctx, r.Value)
		if err != nil {
			return nil, err
		}
		return d.keep(r.ID, leadership.Lease), nil
	case "leader":
		leader, err := d.client.Election(r.Name).Leader(ctx)
		return goLeader(leader), err
	case "observe":
		for leader := range d.client.Election(r.Name).Observe(ctx) {
			d.write(message{ID: r.ID, Event: "leader", Value: goLeader(leader)})
		}
		return nil, errors.New("the observer has stopped")
	case "names":
		return d.client.Names(ctx, r.Name)
	case "history":
		events, err := d.client.History(ctx, client.HistoryQuery{Pattern: r.Name, Since: time.UnixMilli(r.Since), Count: r.Count})
		return goEvents(events), err
	}
	lease, _ := d.leases.Load(r.Lease)
	return serveGoLease(ctx, lease.(*client.Lease), r)
}

func serveGoLease(ctx context.Context, lease *client.Lease, r goRequest) (any, error) {
	switch r.Op {
	case "held":
		return lease.Context().Err() == nil, nil
	case "do":
		value, err := lease.Do(ctx, r.Command...).Result()
		if errors.Is(err, redis.Nil) {
			return nil, nil
		}
		return value, err
	case "transaction":
		replies, err := lease.Transaction(ctx, r.Commands...)
		var values []any
		for _, reply := range replies {
			values = append(values, reply.Val())
		}
		return values, err
	case "attach":
		return lease.Attach(ctx, r.Keys...)
	case "put":
		return nil, lease.Put(ctx, r.Key, r.Value)
	case "unlock":
		return nil, lease.Unlock()
	case "resign":
		return nil, client.Leadership{Lease: lease}.Resign()
	}
	return nil, fmt.Errorf("there is no op %q", r.Op)
}

func (d *goDriver) connect(ctx context.Context, r goRequest) (err error) {
	options := client.Options{Addrs: r.Addrs, Password: r.Password, Timeout: millis(r.Timeout)}
	if r.CA != "" {
		authority, err := certs.ReadAuthority(r.CA)
		if err != nil {
			return err
		}
		options.TLSConfig = &tls.Config{RootCAs: authority}
	}
	d.client, err = client.Dial(ctx, options)
	return err
}

func (d *goDriver) keep(id int, lease *client.Lease) (token int64) {
	d.leases.Store(id, lease)
	context.AfterFunc(lease.Context(), func() { d.write(message{ID: id, Event: "lost"}) })
	return lease.Token()
}

func (r goRequest) lockOptions() []client.LockOption {
	options := []client.LockOption{client.TTL(millis(r.TTL)), client.Note(r.Note)}
	if r.Wait != nil {
		options = append(options, client.Wait(millis(*r.Wait)))
	}
	if r.Shared {
		options = append(options, client.Shared())
	}
	if r.Limit != 0 {
		options = append(options, client.Limit(r.Limit))
	}
	if r.Owner != "" {
		options = append(options, client.Owner(r.Owner))
	}
	if r.Watch {
		options = append(options, client.WatchBreaks())
	}
	return options
}

func goLeader(leader client.Leader) any {
	if leader == (client.Leader{}) {
		return nil
	}
	return fields{"value": leader.Value, "token": leader.Token}
}

func goEvents(events []client.Event) []fields {
	described := []fields{}
	for _, e := range events {
		described = append(described, fields{
			"time": e.Time.UnixMilli(), "event": e.Kind, "name": e.Name, "token": e.Token,
			"owner": e.Owner, "note": e.Note, "user": e.User, "address": e.Address,
		})
	}
	return described
}

func goErrorName(err error) string {
	switch {
	case errors.Is(err, client.ErrUncertain):
		return "Uncertain"
	case errors.Is(err, client.ErrFenced):
		return "Fenced"
	case errors.Is(err, client.ErrLost):
		return "LockLost"
	case errors.Is(err, client.ErrHeld):
		return "NotAcquired"
	case errors.Is(err, client.ErrUnavailable):
		return "Unavailable"
	}
	return "Other"
}
