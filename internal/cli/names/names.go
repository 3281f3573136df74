// Package names checks how nodes are named and found. What passes is safe to show
// anywhere: in INFO, in logs and in --peers.
package names

import (
	"fmt"
	"net"
	"regexp"
	"strconv"
)

var (
	node = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)
	host = regexp.MustCompile(`^[A-Za-z0-9._:%-]{0,255}$`)
)

// CheckNode returns an error unless id can name a node.
func CheckNode(id string) error {
	if !node.MatchString(id) {
		return fmt.Errorf("the id %.80q must be 1 to 64 letters, digits, dots, dashes or underscores", id)
	}
	return nil
}

// CheckAddress returns an error unless address is HOST:PORT.
func CheckAddress(address string) error {
	name, port, splitErr := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); splitErr != nil || err != nil || !host.MatchString(name) {
		return fmt.Errorf("%.300q is not HOST:PORT", address)
	}
	return nil
}
