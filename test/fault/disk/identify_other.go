//go:build !linux

package disk

import "errors"

func identify(string) (id, error) { return "", errors.New("the simulated disk needs Linux") }
