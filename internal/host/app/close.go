package app

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cdclake/cdclake/internal/sleep"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// closeTime is within the 30 s that Kubernetes gives a pod by default, less a function's linger.
const closeTime = 20 * time.Second

// Close removes the scratch folder, and calls Flush. The app stays usable, so a process that does more calls it again.
func (a *App) Close() error {
	a.Scratch.Remove()
	return a.Flush()
}

// Flush publishes what this process has committed, and waits for the lake's background work. Requests may go on meanwhile.
func (a *App) Flush() error { return a.beforeExit(a.Lake.Close) }

// PublishWritten publishes every table that took a batch from this process, whoever made the commits.
// A load that is run again after a crash commits nothing, and must still leave its rows published.
func (a *App) PublishWritten() error {
	return a.beforeExit(func(ctx context.Context) (failures error) {
		for name := range a.written.Range {
			table, err := a.Lake.Table(name.(string))
			if err == nil {
				_, err = table.Publish(ctx)
			}
			if err != nil && !errors.Is(err, lakefmt.ErrNoTable) {
				failures = errors.Join(failures, fmt.Errorf("table %s: %w", name, err))
			}
		}
		return failures
	})
}

// beforeExit lets a publication take as long as it needs, but only closeTime once the process is told to stop.
func (a *App) beforeExit(publish func(context.Context) error) error {
	var timer sync.WaitGroup
	defer timer.Wait()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	timer.Go(func() {
		select {
		case <-a.Stopping:
			sleep.For(ctx, closeTime)
			cancel()
		case <-ctx.Done():
		}
	})
	err := publish(ctx)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("it took over %s", closeTime)
	}
	return fmt.Errorf("the commits are durable, but publishing them failed: %w. The compactor will publish them, or run: cdclake publish", err)
}
