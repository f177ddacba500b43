package s3

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Config names a bucket and the way to it. Only Bucket is required.
type Config struct {
	Bucket string
	// Prefix is the folder in the bucket that the store is rooted at.
	Prefix string
	// Endpoint is a URL such as http://minio:9000. The default is Amazon S3.
	Endpoint string
	// Region defaults to the bucket's on Amazon S3, which costs a request, and to us-east-1 elsewhere.
	Region      string
	Credentials Credentials
	// Timeout is how long one attempt may take, on top of a second for each 256 KiB that it moves. Default 10 s.
	Timeout time.Duration
	// Patience is how long a call goes on retrying before it gives ErrUnavailable. Default 10 s.
	Patience time.Duration
	// Counter, if set, hears of every request that is sent to the bucket: each page of a listing, and each retry.
	Counter storage.Counter
}

// Credentials are taken from the first of these groups that is set. With none, requests are anonymous.
type Credentials struct {
	AccessKey, SecretKey, SessionToken string

	// WebIdentityTokenFile holds a token, which is exchanged for RoleARN's keys at STSEndpoint.
	// That defaults to Amazon's, or to Config.Endpoint where one is given.
	WebIdentityTokenFile, RoleARN, STSEndpoint string

	// InstanceRole asks the metadata service of the machine or container, which is never called otherwise.
	InstanceRole bool
	// MetadataEndpoint replaces that service's usual address.
	MetadataEndpoint string

	// File is in the form of ~/.aws/credentials. Profile defaults to $AWS_PROFILE, then "default".
	File, Profile string
}

const amazon = "https://s3.amazonaws.com"

func (c Config) endpoint() (*url.URL, error) {
	text := cmp.Or(c.Endpoint, amazon)
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" ||
		strings.Trim(u.Path, "/") != "" || u.User != nil {
		// The text is not repeated, since it may hold a password.
		return nil, errors.New("the S3 endpoint must be a URL with no path and no user, such as http://minio:9000")
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}, nil
}

// provider returns nil for anonymous access.
func (c Config) provider(endpoint *url.URL) (credentials.Provider, error) {
	switch given := c.Credentials; {
	case (given.AccessKey == "") != (given.SecretKey == ""):
		return nil, errors.New("only one of the S3 access key and secret key is set: set both")
	case given.AccessKey != "":
		return &credentials.Static{Value: credentials.Value{
			AccessKeyID: given.AccessKey, SecretAccessKey: given.SecretKey, SessionToken: given.SessionToken,
			SignerType: credentials.SignatureV4,
		}}, nil
	case given.WebIdentityTokenFile != "":
		return &credentials.STSWebIdentity{
			STSEndpoint: cmp.Or(given.STSEndpoint, c.defaultSTS(endpoint)),
			RoleARN:     given.RoleARN,
			// The file is read at each renewal, because Kubernetes rotates it.
			GetWebIDTokenExpiry: func() (*credentials.WebIdentityToken, error) {
				token, err := os.ReadFile(given.WebIdentityTokenFile)
				return &credentials.WebIdentityToken{Token: strings.TrimSpace(string(token))}, err
			},
		}, nil
	case given.InstanceRole:
		return &credentials.IAM{Endpoint: given.MetadataEndpoint, Region: c.Region}, nil
	case given.File != "":
		return &credentials.FileAWSCredentials{Filename: given.File, Profile: given.Profile}, nil
	}
	return nil, nil
}

func (c Config) defaultSTS(endpoint *url.URL) string {
	switch region := cmp.Or(c.Region, s3utils.GetRegionFromURL(*endpoint)); {
	case !strings.HasSuffix(strings.TrimSuffix(endpoint.Hostname(), ".cn"), ".amazonaws.com"):
		return endpoint.String()
	case strings.HasPrefix(region, "cn-"):
		return fmt.Sprintf("https://sts.%s.amazonaws.com.cn", region)
	case c.Region == "":
		return credentials.DefaultSTSRoleEndpoint
	}
	return fmt.Sprintf("https://sts.%s.amazonaws.com", c.Region)
}

// errCredentials marks a failure to get keys, as against a failure of the store.
var errCredentials = errors.New("get S3 credentials")

type markedProvider struct {
	credentials.Provider
	// transport keeps the requests for keys out of the bucket's count.
	transport http.RoundTripper
}

func (p markedProvider) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	if cc != nil && cc.Client != nil {
		uncounted, client := *cc, *cc.Client
		client.Transport = busyAsFailure{p.transport}
		uncounted.Client = &client
		cc = &uncounted
	}
	value, err := p.Provider.RetrieveWithCredContext(cc)
	if err != nil {
		return value, fmt.Errorf("%w: %w", errCredentials, err)
	}
	return value, nil
}

// busyAsFailure turns the answer of an overloaded service into a network's error, so that the call is retried.
// The client's own error would not keep the status.
type busyAsFailure struct{ next http.RoundTripper }

func (t busyAsFailure) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(r)
	if err != nil || response.StatusCode < http.StatusInternalServerError && response.StatusCode != http.StatusTooManyRequests {
		return response, err
	}
	_ = response.Body.Close()
	return nil, fmt.Errorf("the answer is %s", response.Status)
}

// isBusySTS reports the passing failures that STS answers with a 400.
func isBusySTS(err error) bool {
	answer, _ := errors.AsType[credentials.ErrorResponse](err)
	return slices.Contains([]string{"Throttling", "ThrottlingException", "RequestLimitExceeded", "IDPCommunicationError"}, answer.STSError.Code)
}
