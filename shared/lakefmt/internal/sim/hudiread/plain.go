package hudiread

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/hamba/avro/v2/ocf"
	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
)

// Plain returns an object's bytes, and after them all that they compress. It uses none of the engine's decoders,
// so a search of it shows what anybody with the bucket's keys could find.
func Plain(body []byte) (plain []byte, err error) {
	out := bytes.NewBuffer(bytes.Clone(body))
	switch {
	case bytes.HasPrefix(body, []byte("CDCL")):
		err = writeFrames(out, body)
	case bytes.HasPrefix(body, []byte("PAR1")):
		err = writePages(out, body)
	case bytes.HasPrefix(body, []byte("Obj\x01")):
		err = writeAvro(out, body)
	}
	return out.Bytes(), err
}

func writeFrames(out *bytes.Buffer, body []byte) (err error) {
	const head, tail = 10, 4
	for err == nil && len(body) > 0 {
		payload := body[head : head+binary.LittleEndian.Uint32(body[6:])]
		codec, rest := body[5], body[head+len(payload)+tail:]
		switch codec {
		case 1:
			payload, err = s2.Decode(nil, payload)
		case 2:
			payload, err = zstdDecoder.DecodeAll(payload, nil)
		}
		out.Write(payload)
		body = rest
	}
	return err
}

func writePages(out *bytes.Buffer, body []byte) error {
	file, err := parquet.OpenFile(bytes.NewReader(body), int64(len(body)), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return err
	}
	for _, group := range file.Metadata().RowGroups {
		for i := range group.Columns {
			meta := &group.Columns[i].MetaData
			chunk := bytes.NewBuffer(body[cmp.Or(meta.DictionaryPageOffset, meta.DataPageOffset):][:meta.TotalCompressedSize])
			for chunk.Len() > 0 {
				_, page, err := readPage(chunk, meta.Codec)
				if err != nil {
					return err
				}
				out.Write(page)
			}
		}
	}
	return nil
}

func writeAvro(out *bytes.Buffer, body []byte) error {
	decoder, err := ocf.NewDecoder(bytes.NewReader(body))
	for err == nil && decoder.HasNext() {
		var record any
		err = decoder.Decode(&record)
		fmt.Fprintf(out, "%s\n", record)
	}
	if err != nil {
		return err
	}
	return decoder.Error()
}
