package main

import (
	"fmt"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/folder"
)

// These are the folder suite's steps without HTTP, for use with -cpuprofile.

func loaded(b *testing.B) (*local, *lake.Lake) {
	store, err := folder.Open(b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	l := lake.Open(store.Gathering(), lake.Options{})
	in, err := loadLocal(l, tableRows)
	if err != nil {
		b.Fatal(err)
	}
	return in, l
}

func BenchmarkCompact(b *testing.B) {
	in, l := loaded(b)
	orders, err := l.Table("orders")
	for b.Loop() {
		b.StopTimer()
		for i := 0; i < largeCommits && err == nil; i++ {
			err = in.commit(in.source.Changes(largeBatch))
		}
		b.StartTimer()
		if err == nil {
			_, err = orders.Compact(b.Context(), lakefmt.RunOptions{Force: true})
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkCommit(b *testing.B) {
	in, _ := loaded(b)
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
