package connect

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/nearmatch"
)

// askTimeout bounds a request to Kafka, or to the gateway, that carries no records.
const askTimeout = 10 * time.Second

// Kafka says how to reach the brokers.
type Kafka struct {
	Brokers []string
	// TLS is implied by any of the PEM files. With no CA, the system's roots are trusted.
	TLS           bool
	CA, Cert, Key string
	// Mechanism is PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, or empty for no SASL.
	Mechanism, User, Password string
	// Dial, if set, replaces the network, for a broker on a simulated clock. It excludes TLS.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

func (k Kafka) options() ([]kgo.Opt, error) {
	if len(k.Brokers) == 0 {
		return nil, errors.New("no broker is named: give --brokers HOST:PORT")
	}
	opts := []kgo.Opt{kgo.SeedBrokers(k.Brokers...), kgo.ClientID("cdclake")}
	if k.Dial != nil {
		opts = append(opts, kgo.Dialer(k.Dial))
	}
	if k.TLS || k.CA+k.Cert+k.Key != "" {
		config, err := k.tls()
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.DialTLSConfig(config))
	}
	if k.Mechanism+k.User+k.Password != "" {
		mechanism, err := k.sasl()
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.SASL(mechanism))
	}
	return opts, nil
}

func (k Kafka) tls() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if k.CA != "" {
		pem, err := os.ReadFile(k.CA)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate: export a Java trust store with keytool -exportcert -rfc", k.CA)
		}
	}
	if k.Cert+k.Key != "" {
		pair, err := tls.LoadX509KeyPair(k.Cert, k.Key)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key must name a PEM certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (k Kafka) sasl() (sasl.Mechanism, error) {
	if k.Mechanism == "" || k.User == "" || k.Password == "" {
		return nil, errors.New("SASL takes all of --sasl, --sasl-user and the secret KAFKA_SASL_PASSWORD: set the rest")
	}
	switch strings.ToUpper(k.Mechanism) {
	case "PLAIN":
		return plain.Auth{User: k.User, Pass: k.Password}.AsMechanism(), nil
	case "SCRAM-SHA-256":
		return scram.Auth{User: k.User, Pass: k.Password}.AsSha256Mechanism(), nil
	case "SCRAM-SHA-512":
		return scram.Auth{User: k.User, Pass: k.Password}.AsSha512Mechanism(), nil
	}
	return nil, fmt.Errorf("--sasl is %q: use PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", k.Mechanism)
}

// subscription asks for plain names where it can, because Kafka then says which of them it refuses.
// It also returns a whole-name expression for each thing that was asked for.
func subscription(cfg Config) ([]kgo.Opt, map[string]*regexp.Regexp, error) {
	wanted := map[string]*regexp.Regexp{}
	for _, topic := range cfg.Topics {
		if !topicName.MatchString(topic) {
			return nil, nil, fmt.Errorf("%q cannot name a topic: use * as a wildcard, or --topic-pattern for a regular expression", topic)
		}
		wanted[topic] = tables.Wildcard(topic)
	}
	if cfg.Pattern == "" && !strings.Contains(strings.Join(cfg.Topics, ""), "*") {
		return []kgo.Opt{kgo.ConsumeTopics(cfg.Topics...)}, wanted, nil
	}
	if cfg.Pattern != "" {
		whole, err := regexp.Compile("^(?:" + cfg.Pattern + ")$")
		if err != nil {
			return nil, nil, fmt.Errorf("--topic-pattern: %w", err)
		}
		wanted[cfg.Pattern] = whole
	}
	var patterns []string
	for _, whole := range wanted {
		patterns = append(patterns, whole.String())
	}
	return []kgo.Opt{kgo.ConsumeTopics(patterns...), kgo.ConsumeRegex()}, wanted, nil
}

var topicName = regexp.MustCompile(`^[A-Za-z0-9._*-]{1,249}$`)

// probe proves that the brokers can be used, and warns of topics that they lack.
// Without it, the client would retry a wrong address for ever and say nothing.
func probe(ctx context.Context, cfg Config, dial []kgo.Opt, wanted map[string]*regexp.Regexp) error {
	client, err := kgo.NewClient(append(slices.Clip(dial), kgo.RequestRetries(2))...)
	if err != nil {
		return fmt.Errorf("--brokers: %w", err)
	}
	defer client.Close()
	ask, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	topics, err := kadm.NewClient(client).ListTopics(ask)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("cannot use Kafka at %s: %w; check --brokers, and the --tls and --sasl flags",
			strings.Join(cfg.Kafka.Brokers, ","), err)
	}
	names := topics.Names()
	for asked, whole := range wanted {
		if err == nil && !slices.ContainsFunc(names, whole.MatchString) {
			cfg.Log.Warn(fmt.Sprintf("Kafka shows no topic %s%s: waiting for it", asked, nearmatch.Hint(asked, names)))
		}
	}
	return nil
}
