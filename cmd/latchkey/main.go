// Latchkey is the tool for shells and operators.
//
// A subcommand is a file of its own: a struct of flags with a Run method, which
// is listed in subcommands. Run may take a context.Context, which ends
// at SIGINT, SIGTERM or SIGHUP, and the *globals. break.go is a short example.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"reflect"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/redis/go-redis/v9/logging"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/cmd/latchkey/watchdog"
)

// version is set by the Makefile.
var version = "dev"

// The headings under which --help lists the subcommands.
const (
	dataCommands    = "Data:"
	lockCommands    = "Locks:"
	clusterCommands = "The cluster:"
)

func subcommands() []kong.Option {
	return []kong.Option{
		kong.DynamicCommand("backup", "Save a live cluster's data, users and settings to a file.", clusterCommands, &backupCommand{}),
		kong.DynamicCommand("break", "Take a lock away from its holders.", lockCommands, &breakCommand{}),
		kong.DynamicCommand("call", "Send one command, and print the reply.", dataCommands, &callCommand{}),
		kong.DynamicCommand("certs", "Make an authority, and a certificate for each node.", clusterCommands, &certsCommand{}),
		kong.DynamicCommand("clients", "Show the connections of all nodes, busiest first.", clusterCommands, &clientsCommand{}),
		kong.DynamicCommand("export", "Write the keys and functions to an RDB file, or into a live Redis.", clusterCommands, &exportCommand{}),
		kong.DynamicCommand("history", "Show who held each lock, when, and how that ended.", lockCommands, &historyCommand{}),
		kong.DynamicCommand("import", "Copy the keys and functions of a Redis or Valkey, live or from an RDB file.", clusterCommands, &importCommand{}),
		kong.DynamicCommand("locks", "Show who holds each lock, for how long, and who waits.", lockCommands, &locksCommand{}),
		kong.DynamicCommand("member", "Add, remove and promote members, and move the leadership.", clusterCommands, &memberCommand{}),
		kong.DynamicCommand("restore", "Load a backup into a running cluster.", clusterCommands, &restoreCommand{}),
		kong.DynamicCommand("run", "Run a command while holding a lock: flock for a fleet.", lockCommands, &runCommand{}),
		kong.DynamicCommand("shard", "Share the keys and locks among several clusters.", clusterCommands, &shardCommand{}),
		kong.DynamicCommand("slowlog", "Show the slow commands of all nodes, slowest first.", clusterCommands, &slowlogCommand{}),
		kong.DynamicCommand("status", "Show the members, with their roles, lag and versions.", clusterCommands, &statusCommand{}),
		kong.DynamicCommand("verify", "Check that every node holds the same state.", clusterCommands, &verifyCommand{}),
	}
}

// Exit statuses, as in sysexits.h. Any other failure is 1.
const (
	exitUsage       = 64
	exitUnavailable = 69
	exitLost        = 70
	exitHeld        = 75
)

// exitError ends the program with a status, and silently if it has no cause.
type exitError struct {
	status int
	cause  error
}

func (e exitError) Error() string { return fmt.Sprint(e.cause) }

func main() {
	watchdog.Main()
	logging.Disable() // go-redis would print each failure that it also returns
	err := execute(os.Args[1:])
	exit := exitError{status: 1, cause: err}
	switch {
	case err == nil:
		return
	case errors.As(err, &exit):
	case errors.Is(err, client.ErrUnavailable):
		exit.status = exitUnavailable
	}
	if exit.cause != nil {
		warn("%v", exit.cause)
	}
	os.Exit(exit.status)
}

func execute(args []string) error {
	var g globals
	parser := kong.Must(&g, append(subcommands(),
		kong.Name("latchkey"),
		kong.Description("Runs commands under locks, and looks after a Latchkey cluster."),
		kong.Vars{"version": "latchkey " + version},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true, WrapUpperBound: 100}),
		kong.KindMapper(reflect.String, kong.MapperFunc(keepBytes)),
		kong.BindSingletonProvider(untilInterrupted),
	)...)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	call, err := parser.Parse(args)
	if err != nil {
		return exitError{exitUsage, fmt.Errorf("%w (see --help)", err)}
	}
	return call.Run(&g)
}

// keepBytes reads a string. kong's own way alters names that are not UTF-8.
func keepBytes(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("string")
	if err == nil {
		target.SetString(fmt.Sprint(token.Value))
	}
	return err
}

// untilInterrupted leaves a second signal to end the program at once.
func untilInterrupted() context.Context {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop)
	return ctx
}
