package app

import (
	"fmt"
	"strings"

	"github.com/cdclake/cdclake/internal/host/settings"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/folder"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/s3"
)

// openStores returns the lake's store, and that of the shorthand's table if it lives elsewhere.
func openStores(s *settings.Settings, counter storage.Counter) (lake storage.Store, elsewhere map[string]storage.Store, err error) {
	if one := s.Shorthand; one.Path != "" {
		table, err := openStore("HUDI_TABLE_PATH", one.Path, s.S3, counter)
		if err != nil {
			return nil, nil, err
		}
		elsewhere = map[string]storage.Store{one.Name: table}
		if s.LakeURL == "" {
			// With no lake, the spool lives inside the table's folder, where no Hudi reader looks.
			return storage.Sub(table, ".hoodie/.lake/"), elsewhere, nil
		}
	}
	lake, err = openStore("LAKE_URL", s.LakeURL, s.S3, counter)
	return lake, elsewhere, err
}

// openStore opens the folder or the part of a bucket that a setting names.
func openStore(setting, location string, config s3.Config, counter storage.Counter) (store storage.Store, err error) {
	const want = "write s3://bucket/prefix or the path of a folder"
	scheme, rest, _ := strings.Cut(strings.TrimSpace(location), "://")
	switch path, inFolder := folderOf(location); {
	case location == "":
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "%s is not set: %s", setting, want)
	case inFolder:
		store, err = openFolder(path, counter)
	case strings.EqualFold(scheme, "s3"), strings.EqualFold(scheme, "s3a"):
		config.Bucket, config.Prefix, _ = strings.Cut(rest, "/")
		config.Counter = counter
		store, err = s3.Open(config)
	default:
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "%s has the scheme %q: %s, and name a service other than Amazon's in S3_ENDPOINT_URL", setting, scheme, want)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting, err)
	}
	return store, nil
}

// folderOf returns the path of a location that names a folder.
func folderOf(location string) (path string, ok bool) {
	scheme, rest, isURL := strings.Cut(strings.TrimSpace(location), "://")
	if !isURL {
		return location, true
	}
	return rest, scheme == "file"
}

func openFolder(path string, counter storage.Counter) (storage.Store, error) {
	store, err := folder.Open(path)
	if err != nil {
		return nil, err
	}
	return storage.Counted(store.Gathering(), counter), nil
}
