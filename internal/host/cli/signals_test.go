//go:build unix

package cli

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"testing"
)

// command runs cdclake in a folder, with none of this process's settings.
func command(t *testing.T, dir string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "cdclake", args...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
	return cmd
}

func TestAClosedPipeEndsTheCommandSilently(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	reader.Close()
	defer writer.Close()
	var complaints bytes.Buffer
	cmd := command(t, t.TempDir(), "demo")
	cmd.Stdout, cmd.Stderr = writer, &complaints
	if err := cmd.Run(); err == nil || err.Error() != "signal: broken pipe" || complaints.Len() > 0 {
		t.Errorf("got %v and %q", err, &complaints)
	}
}

func TestCtrlCEndsAVerbThatWaitsForTheStore(t *testing.T) {
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	var output bytes.Buffer
	cmd := command(t, t.TempDir(), "compact", "--lake", "s3://bucket")
	cmd.Env = append(cmd.Env, "S3_ENDPOINT_URL=http://"+silent.Addr().String(), "S3_ACCESS_KEY=a", "S3_SECRET_KEY=b")
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	conn, err := silent.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitInterrupted || output.Len() > 0 {
		t.Errorf("got %v and %q", err, &output)
	}
}
