package spool

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Entry is a Kafka record with the parameters of the request that brought it.
type Entry struct {
	ingest.Record
	Table, Input string
	// Configured is set by the spool: see [Options].
	Configured bool
	// Token is set by the spool too, if the sender had a named one. The drain writes with that token's rights.
	Token string `json:",omitempty"`
}

// An entry's object is its JSON. The name ends in the format's version and the content's checksum,
// which also keeps apart two different records at one offset, as after a topic is made anew.
const (
	keyFormat    = folder + "%s/%010d-%019d%s"
	suffixFormat = "-%08x.v1"
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	topicName  = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
	entryName  = regexp.MustCompile(`/[0-9]{10}-[0-9]{19}-[0-9a-f]{8}\.v[0-9]+$`)
)

func suffix(body []byte) string { return fmt.Sprintf(suffixFormat, crc32.Checksum(body, castagnoli)) }

// partitionOf returns the part of an entry's key that its partition's other entries share.
func partitionOf(key string) string { return key[:strings.LastIndexByte(key, '/')+len("/0123456789")] }

func (e *Entry) encode() (key string, body []byte, err error) {
	if !topicName.MatchString(e.Topic) || e.Topic == "." || e.Topic == ".." {
		return "", nil, lakefmt.Errorf(lakefmt.ErrInvalid, "%.300q is not a Kafka topic: write 1 to 249 letters, digits, dots, _ or -", e.Topic)
	}
	body, err = json.Marshal(e)
	return fmt.Sprintf(keyFormat, e.Topic, e.Partition, e.Offset, suffix(body)), body, err
}

func decode(key string, body []byte) (*Entry, error) {
	var entry Entry
	if !strings.HasSuffix(key, suffix(body)) || json.Unmarshal(body, &entry) != nil {
		return nil, fmt.Errorf("%s is damaged, or of a later format: send that record again as a batch, then delete the object", key)
	}
	return &entry, nil
}
