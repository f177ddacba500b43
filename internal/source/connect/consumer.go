package connect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"
)

// consumer is one membership of the group. It sorts what it fetches into a lane for each topic.
type consumer struct {
	Config
	sink Sink
	// slots limits the batches in flight.
	slots *semaphore.Weighted
	// stopping is done once the connector has been told to stop.
	stopping context.Context
	// client is set before ready is closed. The group's callbacks can come sooner.
	client *kgo.Client
	ready  chan struct{}
	// errorLogged holds when each of Kafka's errors was last logged. Only poll uses it.
	errorLogged map[string]time.Time

	// mu guards these and the state of every lane and partition.
	mu       sync.Mutex
	lanes    map[string]*lane
	buffered int
	pacer    pacer
}

func consume(ctx context.Context, cfg Config, dial []kgo.Opt, sink Sink) error {
	topics, wanted, err := subscription(cfg)
	if err != nil {
		return err
	}
	if err := probe(ctx, cfg, dial, wanted); err != nil {
		return err
	}
	c := &consumer{
		Config: cfg, sink: sink, slots: semaphore.NewWeighted(int64(cfg.Concurrency)), stopping: ctx, pacer: newPacer(cfg.CommitRate),
		ready: make(chan struct{}), errorLogged: map[string]time.Time{}, lanes: map[string]*lane{},
	}
	// The client outlives ctx, to commit and leave the group.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	c.client, err = kgo.NewClient(slices.Concat(dial, topics, c.options(), []kgo.Opt{kgo.WithContext(life)})...)
	if err != nil {
		return err
	}
	close(c.ready)
	c.Log.Info("joining the group", "group", c.Group, "topics", slices.Sorted(maps.Keys(wanted)))

	var reporter sync.WaitGroup
	reporter.Go(func() { c.report(ctx) })
	for ctx.Err() == nil {
		c.poll(ctx)
	}
	reporter.Wait()
	defer time.AfterFunc(grace+askTimeout, end).Stop()
	c.client.CloseAllowingRebalance()
	c.release(c.held())
	return nil
}

func (c *consumer) options() []kgo.Opt {
	return []kgo.Opt{
		kgo.ConsumerGroup(c.Group),
		// A member that was killed holds its partitions this long.
		kgo.SessionTimeout(10 * time.Second), kgo.HeartbeatInterval(min(time.Second, c.Refresh)),
		kgo.MetadataMaxAge(c.Refresh), kgo.MetadataMinAge(min(time.Second, c.Refresh)),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// Committing past a transaction's marker keeps it from counting as lag, or as a gap once it is dropped.
		kgo.KeepControlRecords(),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		// Keep this short: a topic that was paused is not fetched until the fetch under way has ended.
		kgo.FetchMaxWait(200 * time.Millisecond),
		// Keep this small: it counts compressed bytes, and events that repeat their schema expand many times over.
		kgo.FetchMaxBytes(4 << 20),
		kgo.AutoCommitMarks(), kgo.AutoCommitInterval(min(time.Second, c.Refresh)),
		kgo.BlockRebalanceOnPoll(),
		kgo.AdjustFetchOffsetsFn(c.assign),
		kgo.OnPartitionsRevoked(c.revoke),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) { c.release(lost) }),
	}
}

// poll queues one round of fetches. No rebalance runs meanwhile.
func (c *consumer) poll(ctx context.Context) {
	defer c.client.AllowRebalance()
	fetches := c.client.PollFetches(ctx)
	if ctx.Err() != nil {
		return
	}
	labelRecords(fetches)
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if errors.Is(fetched.Err, kerr.OffsetOutOfRange) {
			c.outOfRange(ctx, fetched.Topic, fetched.Partition)
			return
		}
		if errors.Is(fetched.Err, kerr.UnknownTopicID) {
			fetched.Err = fmt.Errorf("the topic was deleted (%w): if it has been made anew, restart the connector", fetched.Err)
		}
		if fetched.Err != nil {
			c.kafkaError(fetched.Topic, fetched.Err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if l := c.lanes[fetched.Topic]; l != nil {
			l.addLocked(fetched.FetchPartition)
		}
	})
}

// kafkaError counts an error that the client retries by itself, and logs it once a minute.
func (c *consumer) kafkaError(topic string, err error) {
	c.Metrics.kafkaErrors.Inc()
	maps.DeleteFunc(c.errorLogged, func(_ string, at time.Time) bool { return time.Since(at) > time.Minute })
	if key := topic + err.Error(); c.errorLogged[key].IsZero() {
		c.errorLogged[key] = time.Now()
		c.Log.Error("Kafka reports an error", "group", c.Group, "topic", topic, "error", err)
	}
}

// assign takes on partitions, given their committed offsets, and returns where to fetch from.
func (c *consumer) assign(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	<-c.ready
	if len(offsets) == 0 {
		return offsets, nil
	}
	logs := c.logRanges(ctx, slices.Collect(maps.Keys(offsets))...)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	var skipped []*kgo.Record
	c.mu.Lock()
	for topic, partitions := range offsets {
		if c.lanes[topic] == nil {
			c.lanes[topic] = newLane(c, topic)
		}
		for id, committed := range partitions {
			// With no commit the next offset is 0, not the earliest: Kafka forgets an idle group's commits.
			p := &partition{topicPartition: topicPartition{topic, id}, taken: max(committed.EpochOffset().Offset, 0)}
			if c.beginLocked(p, logs) {
				skipped = append(skipped, &kgo.Record{Topic: topic, Partition: id, Offset: p.taken - 1, LeaderEpoch: -1})
			}
			p.fetched = p.taken
			if p.taken != committed.EpochOffset().Offset {
				partitions[id] = kgo.NewOffset().At(p.taken)
			}
			c.lanes[topic].partitions[id] = p
		}
		c.Log.Info("reading", "topic", topic, "partitions", slices.Sorted(maps.Keys(partitions)))
	}
	c.mu.Unlock()
	if len(skipped) > 0 {
		c.warnUncommitted(c.client.CommitRecords(ctx, skipped...))
	}
	return offsets, nil
}

// revoke hands partitions over with everything committed that the sink has taken.
func (c *consumer) revoke(ctx context.Context, client *kgo.Client, revoked map[string][]int32) {
	c.release(revoked)
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	c.warnUncommitted(client.CommitMarkedOffsets(ctx))
}

func (c *consumer) warnUncommitted(err error) {
	if err != nil {
		c.Log.Warn("offsets were not committed, so some records will be read again", "error", err)
	}
}

// release returns once no record of the partitions is queued or in flight.
func (c *consumer) release(partitions map[string][]int32) {
	<-c.ready
	var lanes sync.WaitGroup
	c.mu.Lock()
	for topic, ids := range partitions {
		if l := c.lanes[topic]; l != nil && len(ids) > 0 {
			lanes.Go(func() { l.release(ids) })
		}
	}
	c.mu.Unlock()
	lanes.Wait()
	c.client.ResumeFetchPartitions(partitions)
}

func (c *consumer) held() map[string][]int32 {
	c.mu.Lock()
	defer c.mu.Unlock()
	held := map[string][]int32{}
	for topic, l := range c.lanes {
		held[topic] = slices.Collect(maps.Keys(l.partitions))
	}
	return held
}

// logRanges asks which offsets Kafka holds. A partition that does not answer is left out.
func (c *consumer) logRanges(ctx context.Context, topics ...string) map[topicPartition]offsetRange {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	admin := kadm.NewClient(c.client)
	starts, _ := admin.ListStartOffsets(ctx, topics...)
	ends, _ := admin.ListEndOffsets(ctx, topics...)
	ranges := map[topicPartition]offsetRange{}
	starts.Each(func(start kadm.ListedOffset) {
		if end, ok := ends.Lookup(start.Topic, start.Partition); ok && start.Err == nil && end.Err == nil {
			ranges[topicPartition{start.Topic, start.Partition}] = offsetRange{start.Offset, end.Offset}
		}
	})
	return ranges
}
