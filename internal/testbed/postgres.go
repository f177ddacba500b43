//go:build unix

package testbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// Postgres is a server on a loopback address, with logical replication on. The role postgres needs no password.
type Postgres struct {
	*Process
	Address   string
	bin, data string
	settings  []string
}

// StartPostgres runs the server of a part: "postgres", or "postgres18". Each setting is written NAME=value.
func StartPostgres(part string, settings ...string) (_ *Postgres, err error) {
	p := &Postgres{settings: append([]string{"wal_level=logical"}, settings...)}
	folder, err := Part(part)
	if err == nil {
		p.bin, err = filepath.EvalSymlinks(filepath.Join(folder, "bin"))
	}
	if err == nil {
		p.Address, err = FreeAddress()
	}
	if err == nil {
		p.data, err = os.MkdirTemp("", "cdclake-postgres-") // Another user cannot enter a test's own folder.
	}
	if err == nil && os.Geteuid() == 0 {
		err = os.Chown(p.data, nobody, nobody)
	}
	if err != nil {
		return nil, err
	}
	out, err := p.asOwner("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C", "--no-sync").CombinedOutput()
	if err == nil {
		err = p.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start PostgreSQL: %w\n%s", err, out), os.RemoveAll(p.data))
	}
	return p, nil
}

// nobody runs the server, which refuses to be root.
const nobody = 65534

func (p *Postgres) asOwner(program string, args ...string) *exec.Cmd {
	cmd := p.Client(program, append(args, "-D", p.data)...)
	cmd.Dir = p.data
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// Client returns a command for one of the server's programs, such as psql or pgbench.
func (p *Postgres) Client(program string, args ...string) *exec.Cmd {
	return Command(nil, filepath.Join(p.bin, program), args...)
}

// Start starts a server that has been shut down, with any further settings.
func (p *Postgres) Start(settings ...string) (err error) {
	p.settings = append(p.settings, settings...)
	host, port, _ := net.SplitHostPort(p.Address)
	args := []string{"-h", host, "-p", port, "-k", ""}
	for _, setting := range p.settings {
		args = append(args, "--"+setting)
	}
	if p.Process, err = Start(p.asOwner("postgres", args...)); err != nil {
		return err
	}
	return p.Await(func() bool {
		conn, err := pgx.Connect(context.Background(), p.URL("postgres"))
		return err == nil && conn.Close(context.Background()) == nil
	})
}

// Shutdown ends the server in one of pg_ctl's modes. After "immediate" it starts as it does after a crash.
func (p *Postgres) Shutdown(mode string) error {
	if out, err := p.asOwner("pg_ctl", "stop", "--mode="+mode).CombinedOutput(); err != nil {
		return fmt.Errorf("stop PostgreSQL: %w\n%s", err, out)
	}
	<-p.exited
	return nil
}

// Close ends the server, and removes its files. A kill would leave its shared memory behind.
func (p *Postgres) Close() error { return errors.Join(p.Shutdown("immediate"), os.RemoveAll(p.data)) }

// URL is that of a database, for the role postgres.
func (p *Postgres) URL(database string) string {
	return "postgres://postgres@" + p.Address + "/" + database + "?sslmode=disable"
}
