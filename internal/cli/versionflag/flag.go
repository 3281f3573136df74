// Package versionflag is the --version of both programs.
package versionflag

import (
	"fmt"

	"github.com/alecthomas/kong"
)

// Flag prints kong's variable "version", and ends the program. Unlike kong's own
// flag, it fails if it cannot print.
type Flag bool

// BeforeReset is called by kong if the flag is given.
func (Flag) BeforeReset(app *kong.Kong, vars kong.Vars) error {
	_, err := fmt.Fprintln(app.Stdout, vars["version"])
	app.FatalIfErrorf(err)
	app.Exit(0)
	return nil
}
