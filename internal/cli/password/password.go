// Package password reads password files, for the node and the tool alike.
package password

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/limits"
)

const byteOrderMark = "\uFEFF"

// ReadFile returns the password in a file of one line. What an editor adds
// around it, such as a last newline, is not part of it.
func ReadFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, limits.UnauthenticatedArgBytes+1))
	if err != nil {
		return "", err
	}
	password := strings.Trim(strings.TrimPrefix(string(content), byteOrderMark), " \t\r\n")
	switch {
	case len(content) > limits.UnauthenticatedArgBytes:
		return "", fmt.Errorf("%s is longer than the %d bytes that a password may be", path, limits.UnauthenticatedArgBytes)
	case password == "":
		return "", fmt.Errorf("%s is empty", path)
	case strings.Contains(password, "\x00"):
		return "", fmt.Errorf("%s has zero bytes in it: save it as UTF-8, not UTF-16", path)
	case strings.ContainsAny(password, "\r\n"):
		return "", fmt.Errorf("%s has several lines, and must hold the password alone", path)
	}
	return password, nil
}
