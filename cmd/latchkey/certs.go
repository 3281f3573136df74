package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/internal/cli/certs"
)

// authorityName is the authority's among the files, which are NAME.crt and NAME.key.
const authorityName = "ca"

var (
	hostName = regexp.MustCompile(`^(\*\.)?[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)
	// loopbackNames are in every certificate, for the tools on a node's own host.
	loopbackNames = []string{"localhost", "127.0.0.1", "::1"}
)

type certsCommand struct {
	Dir   string   `arg:"" help:"The folder for the files. An authority that is there already is used again."`
	Hosts []string `arg:"" name:"host" sep:"none" help:"A node's host name or IP address. Join several of one node with commas."`
	Days  int      `default:"825" help:"How long the nodes' certificates last."`
}

func (*certsCommand) Help() string {
	return `Writes ca.crt and ca.key, and HOST.crt and HOST.key for each node. Give a node its own two files
and ca.crt, give clients ca.crt, and keep ca.key away from both. To add a node or to renew its
certificate, run this again on the same folder.`
}

func (c *certsCommand) Run() error {
	nodes, err := c.nodes()
	if err != nil {
		return exitError{exitUsage, err}
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	authority, err := c.authority()
	if err != nil {
		return err
	}
	rows := [][]string{{"HOST", "FLAGS"}}
	for _, names := range nodes {
		pair, err := certs.Issue(authority, slices.Concat(names, loopbackNames), time.Duration(c.Days)*24*time.Hour)
		if err != nil {
			return fmt.Errorf("signing with %s: %w", c.path(authorityName, ".crt"), err)
		}
		if err := c.write(names[0], pair); err != nil {
			return err
		}
		rows = append(rows, []string{names[0], fmt.Sprintf("--tls-cert %s --tls-key %s --tls-ca %s",
			c.path(names[0], ".crt"), c.path(names[0], ".key"), c.path(authorityName, ".crt"))})
	}
	return printTable(rows)
}

// nodes returns each node's names. The first also names its files.
func (c *certsCommand) nodes() (nodes [][]string, _ error) {
	if c.Days < 1 || c.Days > 3650 {
		return nil, fmt.Errorf("--days is %d: it must be from 1 to 3650", c.Days)
	}
	taken := []string{authorityName}
	for _, arg := range c.Hosts {
		names := strings.Split(strings.ToLower(arg), ",")
		for i, name := range names {
			if names[i] = strings.TrimSuffix(strings.TrimSpace(name), "."); net.ParseIP(names[i]) == nil && !hostName.MatchString(names[i]) {
				return nil, fmt.Errorf("%q in %q is not a host name or an IP address, with no port", name, arg)
			}
		}
		if slices.Contains(taken, names[0]) {
			return nil, fmt.Errorf("two certificates would be written to %s", c.path(names[0], ".crt"))
		}
		nodes, taken = append(nodes, names), append(taken, names[0])
	}
	return nodes, nil
}

// authority reads the folder's authority. It makes one only if no part of one is there.
func (c *certsCommand) authority() (certs.Pair, error) {
	certificate, certificateErr := os.ReadFile(c.path(authorityName, ".crt"))
	key, keyErr := os.ReadFile(c.path(authorityName, ".key"))
	if errors.Is(certificateErr, fs.ErrNotExist) && errors.Is(keyErr, fs.ErrNotExist) {
		pair, err := certs.NewAuthority()
		if err != nil {
			return pair, err
		}
		return pair, c.write(authorityName, pair)
	}
	for _, err := range []error{certificateErr, keyErr} {
		if err != nil {
			return certs.Pair{}, fmt.Errorf("cannot use the authority in %s: %w", c.Dir, err)
		}
	}
	return certs.Pair{Certificate: certificate, Key: key}, nil
}

// write leaves the old pair in place unless both new files are on the disk.
func (c *certsCommand) write(name string, pair certs.Pair) error {
	return writeAtomically(
		newFile{c.path(name, ".key"), private, writing(pair.Key)},
		newFile{c.path(name, ".crt"), public, writing(pair.Certificate)},
	)
}

func writing(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

func (c *certsCommand) path(name, extension string) string {
	return filepath.Join(c.Dir, strings.ReplaceAll(name, "*", "_")+extension)
}
