// Package compat checks Latchkey against Redis's behaviour, from the outside.
package compat
