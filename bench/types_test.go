package main

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/cdclake/cdclake/bench/workload"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

func TestCostOfMergeOnRead(t *testing.T) { costOfType(t, lakefmt.MergeOnRead) }

func TestCostOfCopyOnWrite(t *testing.T) { costOfType(t, lakefmt.CopyOnWrite) }

// costOfType runs the load of TestCostOfOneTable for an hour on a fifth of its rows, since copying takes long. It measures
// the last quarter, when the cleaner has begun. That is shorter than retain.timeline, so all files that it wrote are still there.
func costOfType(t *testing.T, tableType lakefmt.TableType) {
	simulate(t, workload.Tables("type: "+string(tableType)), func(d *deployment) []figure {
		const mib = 1 << 20
		source, period := d.load("orders", tableRows/5), d.period(15*time.Minute)
		work := func() { repeat(period, time.Second, func() { d.commit("orders", source.Changes(smallBatch)) }) }
		for range 3 {
			work()
		}
		start, busy := time.Now(), d.cpuTime()
		all := d.measure(work)
		busy = d.cpuTime() - busy
		objects, err := d.store.List(d.Context(), storage.Listing{})
		d.check(err)
		var stored, written float64
		for _, object := range objects {
			stored += float64(object.Size)
			if !object.Modified.Before(start) {
				written += float64(object.Size)
			}
		}
		settle()
		d.verify("orders", source)
		name := func(what string) string { return fmt.Sprint(tableType, ": ", what) }
		return []figure{
			{Name: name("a month's requests at one commit a second"), Value: all.monthly(), Unit: dollars},
			{Name: name("written in a minute"), Value: written / period.Minutes() / mib, Unit: mebibytes},
			{Name: name("stored at the end"), Value: stored / mib, Unit: mebibytes},
			{Name: name("CPU time for a minute, with the source's"), Value: busy.Seconds() / period.Minutes(), Unit: seconds},
		}
	})
}

func (d *deployment) cpuTime() time.Duration {
	var usage syscall.Rusage
	d.check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
