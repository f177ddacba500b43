package testbed

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

const (
	startTimeout = 5 * time.Minute
	stopTimeout  = 15 * time.Second
	logTail      = 4 << 10
)

// Process is a running program. On Linux it dies with its parent.
type Process struct {
	cmd    *exec.Cmd
	log    *os.File
	exited chan struct{}
}

// Start runs a command. Output that the command does not direct elsewhere is kept for Log.
func Start(cmd *exec.Cmd) (*Process, error) {
	log, err := os.CreateTemp("", "testbed-log-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(log.Name()) // The open file outlives its name, so none is ever left behind.
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd, log, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ProcessState keeps the outcome.
		close(p.exited)
	}()
	return p, nil
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Log returns all that the program has printed.
func (p *Process) Log() string {
	info, err := p.log.Stat()
	if err != nil {
		return err.Error()
	}
	text := make([]byte, info.Size())
	n, _ := p.log.ReadAt(text, 0)
	return string(text[:n])
}

// Errorf returns an error that names the program and shows the end of its log.
func (p *Process) Errorf(format string, args ...any) error {
	log := p.Log()
	return fmt.Errorf("%s: %w\n%s", filepath.Base(p.cmd.Path), fmt.Errorf(format, args...), log[max(0, len(log)-logTail):])
}

// Await polls until ready is true. If the program exits or takes minutes, it is killed and that is an error.
func (p *Process) Await(ready func() bool) error {
	deadline := time.After(startTimeout)
	for start := time.Now(); !ready(); {
		select {
		case <-p.exited:
			return p.Errorf("ended before it was ready, with %s", p.cmd.ProcessState)
		case <-deadline:
			p.Kill()
			return p.Errorf("not ready after %v", startTimeout)
		case <-time.After(time.Millisecond + time.Since(start)/50): // Polls often enough to time a start to within 2%.
		}
	}
	return nil
}

// Answers returns a test for Await that passes once a GET of url gives 200.
func Answers(url string) func() bool {
	client := http.Client{Timeout: stopTimeout}
	return func() bool {
		response, err := client.Get(url)
		if err != nil {
			return false
		}
		response.Body.Close()
		return response.StatusCode == http.StatusOK
	}
}

// Kill is kill -9, and waits for the end. Like Stop, it may be called again.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has ended.
	<-p.exited
}

// Stop sends SIGTERM and waits for the end, killing a program that lingers.
func (p *Process) Stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		p.Kill()
	}
}
