package keys

import "github.com/cdclake/cdclake/shared/lakefmt"

// MaxFolder is the most bytes that file systems allow in the name of a partition folder.
const MaxFolder = 255

// CheckTransforms fails for a table that was created with an unknown transform, as a writer of
// format 1 allowed. Its rows do not match its schema, so it can be neither published nor mended.
func CheckTransforms(stored *lakefmt.Config) error {
	for _, field := range stored.Partition {
		if field.Transform != "" && !field.Transform.Known() {
			return lakefmt.Errorf(lakefmt.ErrConflict, "the table was created with partition %s, and there is no transform %q, so none of its rows "+
				"can be published: delete its folder, and load it again with year, month, day or hour", field, field.Transform)
		}
	}
	return nil
}
