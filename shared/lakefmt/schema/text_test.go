package schema_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func TestNumbersAndTimesAreSpelledAsByTheStandardLibrary(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 200_000 {
		n := int64(rng.Uint64()) >> (1 + rng.IntN(63))
		at, day := time.UnixMicro(n).UTC(), time.Unix(n%(1<<31)*86_400, 0).UTC()
		size, sign := max(n, -n), strconv.FormatInt(min(n, 0), 10)[:min(-min(n, 0), 1)]
		for kind, want := range map[schema.Kind]string{
			schema.Int64:     strconv.FormatInt(n, 10),
			schema.Date:      isoYear(day) + day.Format("-01-02"),
			schema.Timestamp: isoYear(at) + at.Format("-01-02T15:04:05.000000"),
			schema.Time:      fmt.Sprintf("%s%02d:%02d:%02d.%06d", sign, size/3600e6, size/60e6%60, size/1e6%60, size%1e6),
		} {
			v := binary.AppendVarint(nil, n)
			if kind == schema.Date {
				v = binary.AppendVarint(nil, n%(1<<31))
			}
			if got := (&schema.Type{Kind: kind}).AppendText(append(make([]byte, 0, rng.IntN(40)), '>'), v); string(got) != ">"+want {
				t.Fatalf("%d as kind %d is %s, want %s", n, kind, got, want)
			}
		}
	}
}

func isoYear(t time.Time) string {
	if year := t.Year(); year < 0 || year > 9999 {
		return fmt.Sprintf("%+05d", year)
	}
	return fmt.Sprintf("%04d", t.Year())
}
