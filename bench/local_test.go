package main

import (
	"fmt"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/folder"
)

// BenchmarkCommit is the folder suite's commits without HTTP, for use with -cpuprofile.
func BenchmarkCommit(b *testing.B) {
	store, err := folder.Open(b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	in, err := loadLocal(lake.Open(store, lake.Options{}), tableRows)
	if err != nil {
		b.Fatal(err)
	}
	for _, size := range []int{largeBatch, smallBatch} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				events := in.source.Changes(size)
				b.StartTimer()
				if err := in.commit(events); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N*size)/b.Elapsed().Seconds(), perSecond)
		})
	}
}
