package iceberg

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"sync"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
)

//go:embed *.avsc
var schemaFiles embed.FS

// An avroFile is a kind of Avro container file, with records of type T.
type avroFile[T any] struct {
	schema func() (avro.Schema, []byte)
}

var (
	listFile     = newAvroFile[manifest]("list.avsc")
	manifestFile = newAvroFile[entry]("manifest.avsc")
)

func newAvroFile[T any](name string) avroFile[T] {
	return avroFile[T]{sync.OnceValues(func() (avro.Schema, []byte) {
		// The file is embedded, and every test parses it.
		text, _ := schemaFiles.ReadFile(name)
		var compact bytes.Buffer
		_ = json.Compact(&compact, text)
		return avro.MustParse(compact.String()), compact.Bytes()
	})}
}

// create writes a file and returns its size.
func (f avroFile[T]) create(ctx context.Context, store view.Store, key string, header map[string]string, records []T) (int64, error) {
	schema, text := f.schema()
	options := []ocf.EncoderFunc{
		// The encoder's own text of a schema lacks the field ids, by which readers find every field.
		ocf.WithSchemaMarshaler(func(avro.Schema) ([]byte, error) { return text, nil }),
		ocf.WithSyncBlock([16]byte([]byte("cdclake.iceberg."))),
	}
	for name, value := range header {
		options = append(options, ocf.WithMetadataKeyVal(name, []byte(value)))
	}
	var body bytes.Buffer
	encoder, err := ocf.NewEncoderWithSchema(schema, &body, options...)
	for i := 0; err == nil && i < len(records); i++ {
		err = encoder.Encode(&records[i])
	}
	if err == nil {
		err = encoder.Close()
	}
	if err != nil {
		return 0, err
	}
	size, existed, err := view.CreateSized(ctx, store, key, body.Bytes())
	if err == nil && !existed {
		store.Keep(key, 0, records, 3*size)
	}
	return size, err
}

// recall is read, unless this replica has written the file. The records must not be changed.
func (f avroFile[T]) recall(ctx context.Context, store view.Reader, key string) ([]T, error) {
	if records, ok := store.Cached(key, 0).([]T); ok {
		return records, nil
	}
	records, _, err := f.read(ctx, store, key)
	return records, err
}

func (avroFile[T]) read(ctx context.Context, store view.Reader, key string) (records []T, size int64, _ error) {
	body, err := store.Get(ctx, key)
	if err != nil {
		return nil, 0, blob.ReadFailure(key, err)
	}
	decoder, err := ocf.NewDecoder(bytes.NewReader(body), ocf.WithDecoderSchemaCache(&avro.SchemaCache{}), ocf.WithDecoderConfig(bounded))
	for err == nil && decoder.HasNext() {
		var record T
		err = decoder.Decode(&record)
		records = append(records, record)
	}
	if err == nil {
		err = decoder.Error()
	}
	return records, int64(len(body)), blob.Damaged(key, err)
}

// bounded keeps a damaged count from taking all memory.
var bounded = avro.Config{MaxSliceAllocSize: 1 << 16}.Freeze()
