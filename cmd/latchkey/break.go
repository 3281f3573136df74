package main

import (
	"context"
	"fmt"
)

type breakCommand struct {
	Name  string `arg:"" help:"The lock."`
	Token *int64 `placeholder:"TOKEN" help:"End only the grant with this token, as 'latchkey locks' shows it."`
	jsonFlag
}

func (*breakCommand) Help() string {
	return `The next waiter gets the lock at once, while the old holder may still be at work: only its token
stops it. A holder that is dead needs no break, since its lease runs out. Exits 1 if there was no
grant to end.`
}

func (b *breakCommand) Run(ctx context.Context, g *globals) error {
	c, err := g.lockClient(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	var ended int
	if b.Token == nil {
		ended, err = c.Break(ctx, b.Name)
	} else {
		var found bool
		if found, err = c.BreakToken(ctx, b.Name, *b.Token); found {
			ended = 1
		}
	}
	switch {
	case err != nil:
		return err
	case b.JSON:
		err = printJSON(map[string]int{"ended": ended})
	case ended == 1:
		_, err = fmt.Printf("Ended 1 grant of %q.\n", b.Name)
	case ended > 1:
		_, err = fmt.Printf("Ended %d grants of %q.\n", ended, b.Name)
	}
	switch {
	case ended > 0:
		return err
	case b.Token != nil:
		return fmt.Errorf("token %d does not hold %q", *b.Token, b.Name)
	}
	return fmt.Errorf("nobody holds %q", b.Name)
}
