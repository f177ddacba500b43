package settings

import (
	"os"
	"path/filepath"

	"github.com/cdclake/cdclake/shared/lakefmt/storage/s3"
)

func readS3(r *reader) s3.Config {
	keys := s3.Credentials{
		WebIdentityTokenFile: r.text("AWS_WEB_IDENTITY_TOKEN_FILE"), RoleARN: r.text("AWS_ROLE_ARN"),
		STSEndpoint:  r.text("AWS_ENDPOINT_URL_STS"),
		InstanceRole: r.flag("S3_INSTANCE_ROLE"), MetadataEndpoint: r.text("AWS_EC2_METADATA_SERVICE_ENDPOINT"),
		File: credentialsFile(r), Profile: r.text("AWS_PROFILE"),
	}
	keys.AccessKey, keys.SecretKey = keyPair(r, "S3_ACCESS_KEY", "S3_SECRET_KEY")
	if keys.AccessKey == "" {
		// A session token belongs to its own keys, so the two sets never mix.
		keys.AccessKey, keys.SecretKey = keyPair(r, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
		keys.SessionToken = string(r.secret("AWS_SESSION_TOKEN"))
	}
	return s3.Config{
		Endpoint:    r.text("S3_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
		Region:      r.text("S3_REGION", "AWS_REGION", "AWS_DEFAULT_REGION"),
		Credentials: keys,
	}
}

func keyPair(r *reader, accessName, secretName string) (access, secret string) {
	access, secret = string(r.secret(accessName)), string(r.secret(secretName))
	if (access == "") != (secret == "") {
		r.failf("only one of %s and %s is set: set both", accessName, secretName)
	}
	return access, secret
}

// credentialsFile returns the file that the AWS tools would read, or "" if there is none.
func credentialsFile(r *reader) string {
	path, home := r.text("AWS_SHARED_CREDENTIALS_FILE"), r.env.Variables["HOME"]
	if path == "" && home != "" {
		path = filepath.Join(home, ".aws", "credentials")
	}
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}
