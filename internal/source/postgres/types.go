package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// A reader adds a value, given as the server's text, to a row.
type reader func(row schema.Row, t *schema.Type, text []byte) (schema.Row, error)

// mapping is what a type of the database becomes in the lake.
type mapping struct {
	typ      schema.Type
	semantic string
	read     reader
}

const (
	dataPrefix = "io.debezium.data."
	timePrefix = "io.debezium.time."
	moneyOID   = 790
)

func scalar(kind schema.Kind, semantic string, read reader) mapping {
	return mapping{schema.Type{Kind: kind}, semantic, read}
}

// asText is for every type that has no better column: the server's own spelling loses nothing.
var asText = scalar(schema.String, "", readText)

var builtIn = map[uint32]mapping{
	pgtype.BoolOID:        scalar(schema.Bool, "", readBool),
	pgtype.Int2OID:        scalar(schema.Int32, "", readInt),
	pgtype.Int4OID:        scalar(schema.Int32, "", readInt),
	pgtype.Int8OID:        scalar(schema.Int64, "", readInt),
	pgtype.OIDOID:         scalar(schema.Int64, "", readInt),
	pgtype.Float4OID:      scalar(schema.Float32, "", readFloat),
	pgtype.Float8OID:      scalar(schema.Float64, "", readFloat),
	pgtype.ByteaOID:       scalar(schema.Bytes, "", readBytes),
	pgtype.UUIDOID:        scalar(schema.String, dataPrefix+"Uuid", readText),
	pgtype.JSONOID:        scalar(schema.String, dataPrefix+"Json", readText),
	pgtype.JSONBOID:       scalar(schema.String, dataPrefix+"Json", readText),
	pgtype.XMLOID:         scalar(schema.String, dataPrefix+"Xml", readText),
	pgtype.BitOID:         scalar(schema.String, dataPrefix+"Bits", readText),
	pgtype.VarbitOID:      scalar(schema.String, dataPrefix+"Bits", readText),
	pgtype.DateOID:        scalar(schema.Date, timePrefix+"Date", readTime),
	pgtype.TimeOID:        scalar(schema.Time, timePrefix+"MicroTime", readTime),
	pgtype.TimestampOID:   scalar(schema.Timestamp, timePrefix+"MicroTimestamp", readTime),
	pgtype.TimestamptzOID: {schema.Type{Kind: schema.Timestamp, Zoned: true}, timePrefix + "ZonedTimestamp", readTime},
	pgtype.TimetzOID:      scalar(schema.String, timePrefix+"ZonedTime", readZonedTime),
	pgtype.IntervalOID:    scalar(schema.String, timePrefix+"Interval", readInterval),
	pgtype.PointOID:       scalar(schema.Object, dataPrefix+"geometry.Point", readPoint),
	moneyOID:              {schema.Type{Kind: schema.Decimal, Precision: schema.MaxPrecision, Scale: 2}, decimalName, readMoney},
}

const decimalName = "org.apache.kafka.connect.data.Decimal"

// extensions has the types whose OIDs differ between databases.
var extensions = map[string]mapping{
	"hstore":  scalar(schema.String, dataPrefix+"Json", readHstore),
	"ltree":   scalar(schema.String, dataPrefix+"Ltree", readText),
	"vector":  {schema.Type{Kind: schema.List, Elem: &schema.Type{Kind: schema.Float64}}, dataPrefix + "DoubleVector", readArray(readFloat)},
	"halfvec": {schema.Type{Kind: schema.List, Elem: &schema.Type{Kind: schema.Float32}}, dataPrefix + "FloatVector", readArray(readFloat)},
}

func numeric(modifier int32) mapping {
	wide := scalar(schema.String, dataPrefix+"VariableScaleDecimal", readText)
	if modifier < 4 {
		return wide
	}
	// The scale is a signed number of eleven bits. It may be below zero or above the precision.
	precision, scale := int((modifier-4)>>16), int((modifier-4)&0x7ff^1024)-1024
	precision = max(precision-min(scale, 0), scale)
	if precision > schema.MaxPrecision {
		return wide
	}
	return mapping{schema.Type{Kind: schema.Decimal, Precision: precision, Scale: max(scale, 0)}, decimalName, readDecimal}
}

// typeRow is a row of pg_type.
type typeRow struct {
	Name, Kind string
	// Base and Modifier are a domain's. Item is an array's, and zero if its items are not parted by commas.
	Base     uint32
	Modifier int32
	Item     uint32
}

type typeCache struct {
	mu   sync.Mutex
	rows map[uint32]typeRow
}

func (db *DB) typeRow(ctx context.Context, oid uint32) (typeRow, error) {
	db.types.mu.Lock()
	defer db.types.mu.Unlock()
	row, known := db.types.rows[oid]
	if known {
		return row, nil
	}
	rows, _ := db.pool.Query(ctx, `SELECT t.typname::text, t.typtype::text, t.typbasetype, t.typtypmod, coalesce(i.oid, 0)
		FROM pg_type t LEFT JOIN pg_type i ON i.typarray = t.oid AND i.typdelim = ',' WHERE t.oid = $1`, oid)
	row, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[typeRow])
	// The stream may be behind the catalog, and name a type that has been dropped since.
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return row, fmt.Errorf("read the database's types: %w", err)
	}
	if db.types.rows == nil {
		db.types.rows = map[uint32]typeRow{}
	}
	db.types.rows[oid] = row
	return row, nil
}

func (db *DB) mapping(ctx context.Context, oid uint32, modifier int32) (mapping, error) {
	switch m, known := builtIn[oid]; {
	case oid == pgtype.BitOID && modifier == 1:
		return builtIn[pgtype.BoolOID], nil
	case known:
		return m, nil
	case oid == pgtype.NumericOID:
		return numeric(modifier), nil
	}
	row, err := db.typeRow(ctx, oid)
	switch m, known := extensions[row.Name]; {
	case err != nil:
		return mapping{}, err
	case row.Kind == "d":
		return db.mapping(ctx, row.Base, row.Modifier)
	case row.Kind == "e":
		return scalar(schema.String, dataPrefix+"Enum", readText), nil
	case known && row.Kind == "b":
		return m, nil
	case row.Item == 0:
		return asText, nil
	}
	item, err := db.mapping(ctx, row.Item, modifier)
	if err != nil || item.typ.Kind == schema.List {
		return asText, err
	}
	return mapping{schema.Type{Kind: schema.List, Elem: &item.typ}, item.semantic, readArray(item.read)}, nil
}
