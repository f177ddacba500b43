package iceberg

import (
	"bytes"
	"context"

	"github.com/parquet-go/parquet-go"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
)

// filePathID is the reserved id of a position delete's first column.
const filePathID = 2147483546

type positionDelete struct {
	Path     string `parquet:"file_path,dict,id(2147483546)"`
	Position int64  `parquet:"pos,id(2147483545)"`
}

var deletesOptions = []parquet.WriterOption{
	parquet.NewSchema("table", parquet.SchemaOf(positionDelete{})),
	parquet.DataPageVersion(1), // Java's readers refuse the default.
	parquet.Compression(&parquet.Snappy),
	parquet.WriteBufferSize(0),
	parquet.PageBufferSize(32 << 10),
}

// writeDeletes stores a group's mask.
func writeDeletes(ctx context.Context, job *view.Job, g *view.Group) (entry, error) {
	positions, err := job.Source.Positions(ctx, g.Mask)
	if err != nil {
		return entry{}, err
	}
	body, err := encodeDeletes(pathOf(&job.Version, g.Base.Key), positions)
	if err != nil {
		return entry{}, err
	}
	key := deletesKey(job, g.ID)
	size, _, err := view.CreateSized(ctx, job.Store, key, body)
	return deletesEntry(&job.Version, g, key, size), err
}

func encodeDeletes(path string, positions []int64) ([]byte, error) {
	var body bytes.Buffer
	writer := parquet.NewGenericWriter[positionDelete](&body, deletesOptions...)
	batch := make([]positionDelete, 0, min(len(positions), 1024))
	for i, position := range positions {
		batch = append(batch, positionDelete{path, position})
		if len(batch) < cap(batch) && i < len(positions)-1 {
			continue
		}
		if _, err := writer.Write(batch); err != nil {
			return nil, err
		}
		batch = batch[:0]
	}
	err := writer.Close()
	return body.Bytes(), err
}
