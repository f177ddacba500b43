package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/storetest"
)

func open(t testing.TB, dir string) *Store {
	t.Helper()
	store, err := Open(dir)
	check(t, err)
	return store
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storage.Store {
		return open(t, filepath.Join(t.TempDir(), "new", "lake")).Gathering()
	})
}

func TestOnlyCreateMakesTheFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "lake")
	store := open(t, dir)
	if _, err := store.Get(t.Context(), "a/b"); !errors.Is(err, storage.ErrNotFound) {
		t.Errorf("get: %v", err)
	}
	_, err := store.List(t.Context(), storage.Listing{})
	check(t, errors.Join(err, store.Delete(t.Context(), "a/b")))
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder was made: %v", err)
	}
}

func TestAFileIsRefusedAsTheFolder(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(file, nil, 0o600))
	for _, dir := range []string{file, filepath.Join(file, "lake")} {
		if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "not a folder") {
			t.Errorf("open %s: %v", dir, err)
		}
	}
}

func TestTemporaryFilesAreHiddenAndSwept(t *testing.T) {
	store := open(t, t.TempDir())
	const dead, live, stranger = temporaryPrefix + "dead", temporaryPrefix + "live", "notes.txt"
	for name, age := range map[string]time.Duration{dead: 2 * staleAfter, live: 0, stranger: 2 * staleAfter} {
		check(t, os.WriteFile(store.path(name), nil, 0o600))
		check(t, os.Chtimes(store.path(name), time.Time{}, time.Now().Add(-age)))
	}
	if objects, err := store.List(t.Context(), storage.Listing{}); err != nil || len(objects) != 1 {
		t.Errorf("listed %v, error %v; want only %s", objects, err, stranger)
	}
	check(t, store.Create(t.Context(), "a", nil))
	if err := store.Create(t.Context(), "a", nil); !errors.Is(err, storage.ErrExists) {
		t.Errorf("second create: %v", err)
	}
	left, err := fs.Glob(os.DirFS(store.root), "*")
	if want := []string{live, "a", stranger}; err != nil || !slices.Equal(left, want) {
		t.Errorf("the folder holds %q, error %v; want %q", left, err, want)
	}
}

func TestCreateSurvivesTheRemovalOfEmptyFolders(t *testing.T) {
	store := open(t, t.TempDir())
	var writers sync.WaitGroup
	for writer := range 4 {
		writers.Go(func() {
			key := fmt.Sprint("a/b/", writer)
			for range 25 {
				if err := errors.Join(store.Create(t.Context(), key, nil), store.Delete(t.Context(), key)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
}

// Each child process races for the same keys and prints those that it won.
func TestOneProcessWins(t *testing.T) {
	const keys, variable = 40, "FOLDER_TEST_RACE"
	if dir := os.Getenv(variable); dir != "" {
		store := open(t, dir)
		for key := range keys {
			if store.Create(t.Context(), strconv.Itoa(key), nil) == nil {
				fmt.Println("won", key)
			}
		}
		return
	}
	t.Setenv(variable, t.TempDir())
	outputs := make([]string, 3)
	var children sync.WaitGroup
	for i := range outputs {
		children.Go(func() {
			out, err := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$").Output()
			outputs[i] = string(out)
			if err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
	children.Wait()
	for key := range keys {
		if wins := strings.Count(strings.Join(outputs, ""), fmt.Sprintln("won", key)); wins != 1 {
			t.Errorf("key %d has %d winners", key, wins)
		}
	}
}

func TestFailuresHaveTheirKind(t *testing.T) {
	for errno, want := range map[syscall.Errno]error{
		syscall.ENOSPC: storage.ErrFull, syscall.EDQUOT: storage.ErrFull,
		syscall.EACCES: storage.ErrDenied, syscall.EROFS: storage.ErrDenied, syscall.EMFILE: storage.ErrUnavailable,
	} {
		if err := explain(&fs.PathError{Op: "write", Path: "x", Err: errno}); !errors.Is(err, want) {
			t.Errorf("%v: got %v, want %v", errno, err, want)
		}
	}
	if err := open(t, t.TempDir()).Create(t.Context(), strings.Repeat("x", 300), nil); !errors.Is(err, storage.ErrBadKey) {
		t.Errorf("a long name: %v", err)
	}
}

func BenchmarkCreate(b *testing.B) {
	store, body := open(b, b.TempDir()), make([]byte, 4<<10)
	for i := 0; b.Loop(); i++ {
		check(b, store.Create(b.Context(), "table/"+strconv.Itoa(i), body))
	}
}
