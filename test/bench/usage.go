package main

import (
	"os/exec"
	"strconv"
	"strings"
)

// residentMiB asks the system, not the server.
func residentMiB(r *run, pid int) float64 {
	out, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(pid)).Output()
	r.must(err)
	kib, err := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
	r.must(err)
	return kib / 1024
}
