package main

import (
	"os"
	"strconv"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progressBar shows long work on standard error, if that is a terminal.
type progressBar struct{ bar *progressbar.ProgressBar }

func showProgress(task string, total int64, options ...progressbar.Option) progressBar {
	if total <= 0 || !term.IsTerminal(int(os.Stderr.Fd())) {
		return progressBar{}
	}
	return progressBar{progressbar.NewOptions64(total, append(options,
		progressbar.OptionSetDescription(task), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(20), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish(),
	)...)}
}

func showBytes(task string, total int64) progressBar {
	return showProgress(task, total, progressbar.OptionShowBytes(true))
}

// A bar that cannot be drawn, or is overrun, is no reason to stop the work.
func (p progressBar) add(done int64) {
	if p.bar != nil {
		_ = p.bar.Add64(done)
	}
}

func (p progressBar) erase() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

// counted puts a number before a noun in the right form.
func counted(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.FormatInt(n, 10) + " " + many
}
