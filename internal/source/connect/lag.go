package connect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cdclake/cdclake/internal/read/status"
	"github.com/cdclake/cdclake/internal/sleep"
)

// report measures the lag of this member's partitions until ctx is done.
// It reports a lag of zero a few times and then stops: once is too few, since a replica can die before it stores a report.
func (c *consumer) report(ctx context.Context) {
	const repeats = 3
	for quiet, held := 0, 0; sleep.For(ctx, c.Refresh); {
		topics := slices.Collect(maps.Keys(c.held()))
		if len(topics) == 0 {
			continue
		}
		lags := c.measure(c.logRanges(ctx, topics...))
		// Partitions that have just come over may have a lag standing from their last member.
		if len(lags) != held {
			quiet, held = 0, len(lags)
		}
		if slices.ContainsFunc(lags, func(lag status.Lag) bool { return lag.Records > 0 || lag.Error != "" }) {
			quiet = 0
		}
		if ctx.Err() != nil || quiet > repeats {
			continue
		}
		ask, cancel := context.WithTimeout(ctx, askTimeout)
		if err := c.sink.ReportLag(ask, lags); err == nil {
			quiet++
		} else if ctx.Err() == nil {
			c.Log.Warn("the lag did not reach the status", "error", err)
		}
		cancel()
	}
}

func (c *consumer) measure(logs map[topicPartition]offsetRange) []status.Lag {
	c.mu.Lock()
	defer c.mu.Unlock()
	var lags []status.Lag
	for _, l := range c.lanes {
		oldest := map[int32]time.Time{}
		for _, r := range slices.Backward(l.queue) {
			oldest[r.Partition] = r.Timestamp
		}
		for id, p := range l.partitions {
			log, known := logs[p.topicPartition]
			lag := status.Lag{Kind: status.KafkaLag, Name: fmt.Sprintf("%s/%d", p.topic, id), Records: max(log.end, p.fetched) - p.taken}
			since, waits := oldest[id]
			if waits {
				lag.Seconds = max(time.Since(since), 0).Truncate(time.Second).Seconds()
			}
			switch {
			case p.stopped != "":
				lag.Error = p.stopped
			case waits && l.failures >= failuresToStop:
				lag.Error = l.failure
			case !known:
				lag.Error = "Kafka does not answer for this partition: check its brokers, and that the topic still exists"
			case p.fetchErr != nil && log.end != p.fetched:
				lag.Error = p.fetchErr.Error()
			}
			c.Metrics.setLag(p.topicPartition, lag.Records, lag.Seconds, lag.Error != "")
			lags = append(lags, lag)
		}
	}
	return lags
}
