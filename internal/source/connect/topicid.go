package connect

import (
	"context"
	"encoding/base64"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A topic that is made anew starts again at offset 0. Its ID and its records' times let the lake tell that from a replay.

type topicIDKey struct{}

// labelRecords gives each record its topic's ID, spelled as Kafka's tools do. Brokers before 3.1 send none.
func labelRecords(fetches kgo.Fetches) {
	fetches.EachTopic(func(topic kgo.FetchTopic) {
		if topic.TopicID == [16]byte{} {
			return
		}
		label := context.WithValue(context.Background(), topicIDKey{}, base64.RawURLEncoding.EncodeToString(topic.TopicID[:]))
		topic.EachRecord(func(r *kgo.Record) { r.Context = label })
	})
}

func topicIDOf(r *kgo.Record) string {
	if r.Context == nil {
		return ""
	}
	id, _ := r.Context.Value(topicIDKey{}).(string)
	return id
}

// timeOf returns a record's time in milliseconds since 1970, or zero if it has none.
func timeOf(r *kgo.Record) int64 { return max(r.Timestamp.UnixMilli(), 0) }
