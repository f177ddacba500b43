package connect_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// selfSigned makes a certificate that serves as authority, broker and client, and a PEM file with it and its key.
func selfSigned(t *testing.T) (*tls.Config, string) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		t.Fatal(err)
	}
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	file := filepath.Join(t.TempDir(), "kafka.pem")
	if err := os.WriteFile(file, text, 0o600); err != nil {
		t.Fatal(err)
	}
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(text)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		RootCAs:      pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
	}, file
}

func TestTLSWithAClientCertificate(t *testing.T) {
	config, file := selfSigned(t)
	r := newRig(t, kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"), kfake.TLS(config))
	r.client = r.newClient(kgo.DialTLSConfig(config))
	r.produce("orders", 3, 0)

	r.expectFailure("check --brokers, and the --tls and --sasl flags")
	r.config.Kafka.TLS = true
	r.expectFailure("certificate signed by unknown authority")
	r.config.Kafka.CA = file
	r.expectFailure("cannot use Kafka")
	r.config.Kafka.Cert, r.config.Kafka.Key = file, file
	r.start()
	r.awaitCommit("orders", 3, 0)
}

func TestSASL(t *testing.T) {
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			r := newRig(t, kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"), kfake.EnableSASL(),
				kfake.Superuser("PLAIN", "debezium", "other"), kfake.Superuser(mechanism, "cdclake", "sesame"))
			r.client = r.newClient(kgo.SASL(plain.Auth{User: "debezium", Pass: "other"}.AsMechanism()))
			r.produce("orders", 3, 0)

			r.config.Kafka.Mechanism, r.config.Kafka.User, r.config.Kafka.Password = strings.ToLower(mechanism), "cdclake", "wrong"
			r.expectFailure("cannot use Kafka")
			r.config.Kafka.Password = "sesame"
			r.start()
			r.awaitCommit("orders", 3, 0)
			if strings.Contains(r.logged(), "sesame") {
				t.Error("the password is in the log")
			}
		})
	}
}
