package cli

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cdclake/cdclake/internal/read/render"
)

// progress is one line on the terminal that shows long work going on. Quick work shows nothing, nor does a pipe.
type progress struct {
	text atomic.Value
	// stop erases the line. Call it before printing; a second call does nothing.
	stop func()
}

func (c *console) startProgress(format string, args ...any) *progress {
	p := &progress{stop: func() {}}
	p.set(format, args...)
	if !c.errTerminal {
		return p
	}
	var drawing sync.WaitGroup
	done := make(chan struct{})
	p.stop = sync.OnceFunc(func() { close(done); drawing.Wait() })
	drawing.Go(func() {
		const erase, noWrap, wrap = "\r\x1b[K", "\x1b[?7l", "\x1b[?7h"
		began, ticks, spinner := time.Now(), time.Tick(200*time.Millisecond), []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
		for frame := 0; ; frame++ {
			select {
			case <-done:
				if frame > 0 {
					_, _ = fmt.Fprint(c.err, erase)
				}
				return
			case <-ticks:
				_, _ = fmt.Fprintf(c.err, erase+noWrap+"%c %s (%s)"+wrap, spinner[frame%len(spinner)], p.text.Load(), time.Since(began).Round(time.Second))
			}
		}
	})
	return p
}

// set replaces the line's text. It is safe for concurrent use.
func (p *progress) set(format string, args ...any) {
	p.text.Store(render.Printable(fmt.Sprintf(format, args...)))
}
