package app

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// OpenOther opens the store of another lake, with this app's settings for S3. name is what errors call the location.
func (a *App) OpenOther(name, location string) (storage.Store, error) {
	return openStore(name, location, a.Settings.S3, countRequests(prometheus.NewRegistry()))
}
