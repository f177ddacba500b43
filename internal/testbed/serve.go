package testbed

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// KafkaJSON is the content type of Kafka records with JSON keys and values.
const KafkaJSON = "application/vnd.kafka.json.v2+json"

// Server is a running `cdclake serve`.
type Server struct {
	*Process
	// URL has no path.
	URL string
}

// Serve starts the binary on a free port, with the settings in env, and waits until it answers.
func Serve(binary string, env []string, flags ...string) (*Server, error) {
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	return ServeAt(address, binary, env, flags...)
}

// ServeAt is Serve on a given address, such as that of a server that was killed.
func ServeAt(address, binary string, env []string, flags ...string) (*Server, error) {
	process, err := Start(Command(env, binary, append([]string{"serve", "--listen", address}, flags...)...))
	if err != nil {
		return nil, err
	}
	s := &Server{process, "http://" + address}
	return s, s.Await(Answers(s.URL + "/healthz"))
}

// StatusError is an answer other than 2xx.
type StatusError struct {
	Status int
	Body   string
}

func (e *StatusError) Error() string { return fmt.Sprintf("status %d: %s", e.Status, e.Body) }

var client = &http.Client{Timeout: time.Hour, Transport: &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}}

// Open calls a function, such as "cdc-query/rows?table=t", and returns the body of a 2xx answer.
// Header holds names and values in turn.
func (s *Server) Open(method, function string, body []byte, header ...string) (io.ReadCloser, error) {
	request, err := http.NewRequest(method, s.URL+"/function/"+function, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s %s: %w", method, function, &StatusError{response.StatusCode, string(text)})
	}
	return response.Body, nil
}

// Call is Open with the answer decoded into result, numbers as [json.Number].
func (s *Server) Call(result any, method, function string, body []byte, header ...string) error {
	answer, err := s.Open(method, function, body, header...)
	if err != nil {
		return err
	}
	defer answer.Close()
	decoder := json.NewDecoder(answer)
	decoder.UseNumber()
	return decoder.Decode(result)
}
