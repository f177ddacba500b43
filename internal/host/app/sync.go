package app

import "github.com/cdclake/cdclake/internal/pgsync"

// SyncOptions returns those that the settings give. The caller adds when to stop.
func (a *App) SyncOptions() pgsync.Options {
	source := a.Settings.Source
	return pgsync.Options{
		Lake: a.Lake, Tables: a.Tables, Memory: a.Settings.Memory, PublishNow: a.Settings.PublishNow, Log: a.Log, Wrote: a.observe,
		URL: string(source.URL), Name: source.Name, Include: source.Include, Exclude: source.Exclude, CommitRate: source.CommitRate,
	}
}
