package s3

import "testing"

// The addresses are only compared, never called.
func TestTheDefaultSTS(t *testing.T) {
	for _, c := range []struct{ endpoint, region, want string }{
		{"", "", "https://sts.amazonaws.com"},
		{"", "eu-west-1", "https://sts.eu-west-1.amazonaws.com"},
		{"", "cn-north-1", "https://sts.cn-north-1.amazonaws.com.cn"},
		{"s3.cn-northwest-1.amazonaws.com.cn", "", "https://sts.cn-northwest-1.amazonaws.com.cn"},
		{"http://minio:9000", "cn-north-1", "http://minio:9000"},
	} {
		config := Config{Endpoint: c.endpoint, Region: c.region}
		endpoint, err := config.endpoint()
		if err != nil {
			t.Fatal(err)
		}
		if got := config.defaultSTS(endpoint); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
