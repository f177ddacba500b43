package testbed

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
)

// Python is a script that answers each line of JSON on its input with one, as python/worker.py describes.
// Calls from several goroutines take turns.
type Python struct {
	*Process
	mu       sync.Mutex
	requests io.WriteCloser
	answers  *json.Decoder
}

// StartPython runs a script, given by its path in the checkout. It may import the modules in
// this package's python folder, and keep files in scratch. If store is not nil it can reach s3:// paths there.
func StartPython(scratch string, store *MinIO, script string, args ...string) (*Python, error) {
	return StartPythonOf("python", scratch, store, script, args...)
}

// StartPythonOf is StartPython with the interpreter and packages of another part.
func StartPythonOf(part, scratch string, store *MinIO, script string, args ...string) (*Python, error) {
	parts := map[string]string{}
	for _, name := range []string{part, "hudi", "s3a"} {
		var err error
		if parts[name], err = Part(name); err != nil {
			return nil, err
		}
	}
	env := []string{
		"PYTHONPATH=" + filepath.Join(Root(), "internal", "testbed", "python"), "PYTHONDONTWRITEBYTECODE=1",
		"TMPDIR=" + scratch, "HUDI_JARS=" + parts["hudi"], "S3A_JARS=" + parts["s3a"],
	}
	if store != nil {
		env = append(env, store.Env("")...)
		// A client that is given no keys looks here first, and so asks no metadata service.
		env = append(env, "AWS_ACCESS_KEY_ID="+AccessKey, "AWS_SECRET_ACCESS_KEY="+SecretKey, "AWS_REGION="+Region)
	}
	cmd := Command(env, filepath.Join(parts[part], "bin", "python"), append([]string{filepath.Join(Root(), script)}, args...)...)
	cmd.Dir = scratch
	requests, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, writeEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writeEnd.Close()
	cmd.Stdout = writeEnd
	process, err := Start(cmd)
	if err != nil {
		return nil, err
	}
	return &Python{Process: process, requests: requests, answers: json.NewDecoder(answers)}, nil
}

// Call runs one of the script's functions with the members of args, and decodes what it returns into result.
func (p *Python) Call(result any, function string, args any) error {
	var answer struct {
		Result json.RawMessage
		Error  string
	}
	p.mu.Lock()
	err := json.NewEncoder(p.requests).Encode(map[string]any{"function": function, "args": args})
	if err == nil {
		err = p.answers.Decode(&answer)
	}
	p.mu.Unlock()
	if err != nil {
		return p.Errorf("call %s: %w", function, err)
	}
	if answer.Error != "" {
		return errors.New(answer.Error)
	}
	decoder := json.NewDecoder(bytes.NewReader(answer.Result))
	decoder.UseNumber()
	return decoder.Decode(result)
}
