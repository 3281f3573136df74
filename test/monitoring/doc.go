// Package monitoring tests the HTTP port of real nodes, and its page in a browser.
package monitoring
