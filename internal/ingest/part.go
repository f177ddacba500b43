package ingest

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/cdclake/cdclake/internal/source/debezium"
	"github.com/cdclake/cdclake/internal/source/framing"
	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/internal/source/registry"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// recordPart holds the parser and buffers for a record's key, or for its value.
type recordPart struct {
	isKey         bool
	tape          jsontape.Tape
	decoded, json []byte
}

// embedded reads a key or value that is JSON, or a string with its text or its base64.
func (d *decoder) embedded(p *recordPart, v jsontape.Value, schemaID string) (jsontape.Value, error) {
	binary := d.arrival.form.as == asKafkaBinary
	if v.Kind() != jsontape.String {
		if binary && !v.Absent() {
			return jsontape.Value{}, errors.New("key and value must be base64 strings: for JSON, use application/vnd.kafka.json.v2+json")
		}
		return v, nil
	}
	var err error
	p.decoded, err = base64.StdEncoding.AppendDecode(p.decoded[:0], v.Text())
	switch looksBinary := err == nil && len(p.decoded) >= 5 && (p.decoded[0] == '{' || p.decoded[0] == 0); {
	case binary && err != nil:
		return jsontape.Value{}, fmt.Errorf("%s is not base64", v)
	case binary, looksBinary && d.arrival.form.as == asText:
	case p.isKey && !bytes.HasPrefix(v.Text(), []byte("{")):
		return v, nil
	default:
		p.decoded = append(p.decoded[:0], v.Text()...)
	}
	return d.parsePart(p, p.decoded, schemaID)
}

func (d *decoder) parseBytes(key, value []byte) error {
	a := &d.arrival
	var keyErr, err error
	a.input.Key, keyErr = d.parsePart(&d.key, key, a.headers.keySchema)
	a.input.Value, err = d.parsePart(&d.value, value, a.headers.valueSchema)
	return errors.Join(err, keyErr)
}

// parsePart reads JSON or Avro. A key may also be bare text.
func (d *decoder) parsePart(p *recordPart, data []byte, schemaID string) (v jsontape.Value, err error) {
	if d.arrival.headers.apicurio && len(data) > 0 && !json.Valid(data) {
		return v, errApicurio
	}
	if path, datum := d.job.registry.Locate(data, schemaID); path != "" {
		p.json, err = d.avro(p.json[:0], path, datum)
		// Where Confluent has an ID of four bytes, one of eight has zeros. So has a number from LongConverter.
		switch zeroID := errors.Is(err, registry.ErrNoSchema) && bytes.HasPrefix(data, []byte{0, 0, 0, 0, 0}); {
		case zeroID && len(data) > 8:
			return v, errApicurio
		case zeroID && p.isKey:
			d.arrival.input.OpaqueKey = data
			return v, nil
		case errors.Is(err, registry.ErrNoSchema) && !zeroID:
			// Every record of that schema would be a dead letter.
			return v, lakefmt.Errorf(ErrSetting, "%w", err)
		case err != nil:
			return v, err
		}
		data = p.json
	}
	if data = bytes.TrimPrefix(data, []byte(framing.ByteOrderMark)); len(bytes.TrimSpace(data)) == 0 {
		return v, nil
	}
	v, err = parse(&p.tape, data)
	switch {
	case err == nil || errors.Is(err, jsontape.ErrLimit):
		return v, err
	case !p.isKey:
		return v, cmp.Or(refuseEncoding(data), err)
	}
	// A key that is not even text may do no harm, since the value holds the key's columns too.
	if v, err = parse(&p.tape, fmt.Appendf(nil, "%q", data)); err != nil || data[0] == '{' {
		d.arrival.input.OpaqueKey = data
		return jsontape.Value{}, nil
	}
	return v, nil
}

// Apicurio's IDs count either versions or contents, and the bytes do not say which, so one could fetch the wrong schema.
var errApicurio = debezium.Unreadable("Avro with Apicurio's own schema IDs", "give both converters apicurio.registry.as-confluent=true, "+
	"apicurio.registry.use-id=contentId and apicurio.registry.headers.enabled=false, and set LAKE_SCHEMA_REGISTRY_URL to the registry's /apis/ccompat/v7")

// refuseEncoding names the converter of a value that is not JSON, if its first bytes show one.
func refuseEncoding(value []byte) error {
	const remedy = "set value.converter to JsonConverter, or to Confluent's Avro converter"
	const glueFrame, singleObjectFrame = 18, 10
	switch {
	case bytes.HasPrefix(value, []byte("Struct{")):
		return debezium.Unreadable("StringConverter's text", remedy)
	case len(value) >= glueFrame && value[0] == 3 && (value[1] == 0 || value[1] == 5):
		return debezium.Unreadable("framed for AWS Glue's schema registry", remedy)
	case len(value) >= singleObjectFrame && value[0] == 0xc3 && value[1] == 1:
		return debezium.Unreadable("in Avro's single-object encoding", remedy)
	}
	return nil
}

// avro rewrites a datum as JSON. It remembers the schemas that the registry lacks, so as not to ask for each record.
func (d *decoder) avro(dst []byte, path string, datum []byte) ([]byte, error) {
	if err := d.unknownSchemas[path]; err != nil {
		return dst, err
	}
	dst, err := d.job.registry.AppendJSON(d.job.ctx, dst, path, datum, maxRecordSize)
	switch {
	case errors.Is(err, registry.ErrSetting):
		d.job.stop(asSetting(err))
	case errors.Is(err, lakefmt.ErrRetry):
		d.job.stop(err)
	case errors.Is(err, registry.ErrNoSchema):
		d.unknownSchemas[path] = err
	}
	return dst, err
}
