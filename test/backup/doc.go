// Package backup tests latchkey backup, restore, import and verify, on real processes.
package backup
