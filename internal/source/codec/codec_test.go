package codec_test

import (
	"math/big"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const refused = "refused"

// Each case is a declaration, a value, and how the value comes back in an answer.
var cases = [][3]string{
	{"boolean", `true`, `true`}, {"boolean", `0`, `false`}, {"boolean", `2`, refused}, {"boolean", `"true"`, refused},
	{"int", `-2147483648`, `-2147483648`}, {"int", `2147483648`, refused}, {"int", `5.0`, `5`}, {"int", `5.5`, refused}, {"int", `"5"`, `5`}, {"int", `"007"`, refused},
	{"bigint", `9007199254740993`, `9007199254740993`}, {"bigint", `9223372036854775808`, refused}, {"bigint", `18446744073709551617`, refused},
	{"float", `0.1`, `0.1`}, {"float", `1e39`, refused}, {"double", `"NaN"`, `"NaN"`}, {"double", `"-Infinity"`, `"-Infinity"`}, {"double", `"1"`, refused},
	{"string", `"a\u00e9\n"`, `"aé\n"`}, {"string", `12.50`, `"12.50"`}, {"string", `{}`, refused}, {"string", `null`, `null`},
	{"bytes", `"AP8="`, `"AP8="`}, {"bytes:hex", `"00ff"`, `"AP8="`}, {"bytes:base64-url-safe", `"AP8_"`, `"AP8/"`}, {"bytes", `"AP8"`, refused}, {"bytes", `1`, refused},

	{"decimal(12,2)", `"z8c="`, `"-123.45"`}, {"decimal(12,2)", `"MDk="`, `"123.45"`}, {"decimal(12,2)", `"12.50"`, refused}, {"decimal(12,2)", `""`, refused},
	{"decimal(12,2)", `12.5`, `"12.50"`}, {"decimal(12,2)", `-0.010`, `"-0.01"`}, {"decimal(12,2)", `1.25E+3`, `"1250.00"`}, {"decimal(12,2)", `0E-10`, `"0.00"`},
	{"decimal(12,2)", `1.005`, refused}, {"decimal(4,2)", `100`, refused}, {"decimal(4,2)", `"MDk="`, refused}, {"decimal(12,2)", `1e999999999`, refused},
	{"decimal(12,2)", `{"scale":1,"value":"Dw=="}`, `"1.50"`}, {"decimal(12,2)", `{"scale":-2,"value":"Dw=="}`, `"1500.00"`},
	{"decimal(12,2):string", `"1234"`, `"1234.00"`}, {"decimal(12,2):string", `"NAN"`, refused}, {"decimal(12,2):string", `".-5"`, refused},
	{"decimal(38,2):string", `"-999999999999999999999999999999999999.99"`, `"-999999999999999999999999999999999999.99"`},

	{"date", `19782`, `"2024-02-29"`}, {"date", `"2024-02-29Z"`, `"2024-02-29"`}, {"date", `"2023-02-29"`, refused}, {"date", `"01/02/2024"`, refused},
	{"date", `-622191234`, `"infinity"`}, {"date", `-2147472691`, `"-infinity"`}, {"date", `1700000000000`, refused},
	{"time", `86400000000`, `"24:00:00.000000"`}, {"time:millis", `1500`, `"00:00:01.500000"`}, {"time", `"-838:59:59.5"`, `"-838:59:59.500000"`},
	{"timestamp", `-1`, `"1969-12-31T23:59:59.999999"`}, {"timestamp:seconds", `1700000000`, `"2023-11-14T22:13:20.000000"`},
	{"timestamp:millis", `9223372036825200`, `"infinity"`}, {"timestamp:millis", `-9223372036832400000`, `"-infinity"`}, {"timestamp", `9223372036825200000`, `"infinity"`},
	{"timestamp:millis", `1700000000000000000`, refused}, {"timestamp:nanos", `1000`, `"1970-01-01T00:00:00.000001"`}, {"timestamp:nanos", `1001`, refused},
	{"timestamp:string", `1700000000`, refused}, {"timestamp", `"2024-03-01 10:00"`, `"2024-03-01T10:00:00.000000"`},
	{"timestamptz", `"2024-03-01T10:00:00.12+05:30"`, `"2024-03-01T04:30:00.120000Z"`}, {"timestamptz", `"2024-03-01 10:00:00-08"`, `"2024-03-01T18:00:00.000000Z"`},
	{"timestamptz", `"+10000-01-01T00:00:00.000000000Z"`, `"+10000-01-01T00:00:00.000000Z"`}, {"timestamptz", `"-0043-03-15T00:00:00Z"`, `"-0043-03-15T00:00:00.000000Z"`},
	{"timestamptz", `"2024-03-01T10:00:00.1234567Z"`, refused}, {"timestamptz", `"-infinity"`, `"-infinity"`},

	{"json", `{ "a" : [1.10, "b c"] }`, `{"a":[1.10,"b c"]}`}, {"json:string", `"[1, 2]"`, `[1,2]`}, {"json:string", `"[1"`, refused},
	{"array<int>", `[1,null]`, `[1,null]`}, {"array<int>", `[]`, `[]`}, {"array<int>", `[[1]]`, refused}, {"array<int>", `1`, refused},
	{"array<decimal(8,2)>", `["/w=="]`, `["-0.01"]`}, {"array<timestamp>:millis", `[0]`, `["1970-01-01T00:00:00.000000"]`},
}

func declared(line string) (codec.Codec, error) {
	typ, encoding, _ := strings.Cut(line, ":")
	return codec.Declared(lakefmt.Declaration{Type: typ, Encoding: encoding})
}

// answer encodes a value and writes it as an answer would. A nil codec is inferred.
func answer(t *testing.T, c *codec.Codec, value string) string {
	var (
		tape    jsontape.Tape
		encoder codec.Encoder
	)
	v, err := tape.Parse([]byte(value))
	if err != nil {
		return refused
	}
	if c == nil {
		c = new(encoder.Infer(v))
	}
	row, err := encoder.Append(nil, c, v)
	if err != nil {
		return refused
	}
	values, err := (&schema.Schema{Columns: []schema.Column{{Type: c.Type}}}).Split(row, nil)
	if err != nil {
		t.Fatalf("%s as %s gives a malformed row: %v", value, c.Type, err)
	}
	return string(render.AppendValue(nil, &c.Type, values[0]))
}

func TestDeclaredTypes(t *testing.T) {
	for _, test := range cases {
		c, err := declared(test[0])
		if err != nil {
			t.Fatal(err)
		}
		if got := answer(t, &c, test[1]); got != test[2] {
			t.Errorf("%s as %s is %s, want %s", test[1], test[0], got, test[2])
		}
	}
}

// FuzzAppend checks that a number keeps its value, and that an answer's form reads back as itself.
func FuzzAppend(f *testing.F) {
	for _, test := range cases {
		f.Add(test[0], test[1])
	}
	f.Add("", "0.1234567890123456789")
	f.Add("", "4.9E-324")
	f.Add("", "1e-400")
	f.Fuzz(func(t *testing.T, declaration, value string) {
		c, err := declared(declaration)
		if err != nil {
			if _, err := new(jsontape.Tape).Parse([]byte(value)); err == nil && answer(t, nil, value) == refused {
				t.Errorf("%s does not fit the type that is inferred from it", value)
			}
			return
		}
		got := answer(t, &c, value)
		if got == refused {
			return
		}
		switch c.Item().Kind {
		case schema.Decimal, schema.Int32, schema.Int64:
			sent, isNumber := new(big.Rat).SetString(value[:min(len(value), 60)])
			if kept, _ := new(big.Rat).SetString(strings.Trim(got, `"`)); isNumber && len(value) < 60 && kept.Cmp(sent) != 0 {
				t.Errorf("%s as %s is %s", value, declaration, got)
			}
		case schema.Date:
			if again := answer(t, &c, got); again != got && again != refused {
				t.Errorf("%s as %s is %s, which reads back as %s", value, declaration, got, again)
			}
		default:
		}
	})
}

func TestInferenceKeepsEveryDigit(t *testing.T) {
	for value, want := range map[string]string{
		`0.1`: `0.1`, `1.7976931348623157E308`: `1.7976931348623157e+308`, `4.9E-324`: `5e-324`, `0.10000000000000001`: `0.1`,
		`18446744073709551615`: `18446744073709551615`, `12345678901234567890.50`: `12345678901234567890.50`,
		`0.12345678901234567`: `0.12345678901234567`, `1e-400`: `1e-400`, `1e400`: `1e400`,
	} {
		if got := answer(t, nil, value); got != want {
			t.Errorf("%s comes back as %s, want %s", value, got, want)
		}
	}
}
