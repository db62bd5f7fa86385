package download

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const content = "the images"

var sum = fmt.Sprintf("%x", sha256.Sum256([]byte(content)))

func good(w http.ResponseWriter, _ *http.Request)   { fmt.Fprint(w, content) }
func wrong(w http.ResponseWriter, _ *http.Request)  { fmt.Fprint(w, "<html>") }
func down(w http.ResponseWriter, _ *http.Request)   { w.WriteHeader(http.StatusBadGateway) }
func silent(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func cut(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", "100")
	fmt.Fprint(w, "the")
}

// serve gives each answer in turn, and then the last again.
func serve(t *testing.T, answers ...http.HandlerFunc) (*httptest.Server, *atomic.Int64) {
	firstPause = time.Millisecond
	requests := new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answers[min(int(requests.Add(1)), len(answers))-1](w, r)
	}))
	t.Cleanup(server.Close)
	return server, requests
}

func TestRetriesAndRedirectsOnceForAllCallers(t *testing.T) {
	elsewhere, _ := serve(t, good)
	server, requests := serve(t, down, cut, wrong, http.RedirectHandler(elsewhere.URL, http.StatusFound).ServeHTTP)
	path := filepath.Join(t.TempDir(), "new", "file")
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			err := File(t.Context(), Source{Address: server.URL, SHA256: sum}, path)
			if got, _ := os.ReadFile(path); err != nil || string(got) != content {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
	callers.Wait()
	if requests.Load() != 4 {
		t.Errorf("%d requests, want 4", requests.Load())
	}
}

func TestFailureLeavesNothing(t *testing.T) {
	for _, c := range []struct {
		answer   http.HandlerFunc
		want     string
		requests int64
	}{{wrong, "checksum", attempts}, {down, "502", attempts}, {http.NotFound, "404", 1}} {
		server, requests := serve(t, c.answer)
		dir := t.TempDir()
		err := File(t.Context(), Source{Address: server.URL, SHA256: sum}, filepath.Join(dir, "file"))
		if err == nil || !strings.Contains(err.Error(), c.want) || requests.Load() != c.requests {
			t.Errorf("got %v after %d requests, want %q after %d", err, requests.Load(), c.want, c.requests)
		}
		if left, _ := os.ReadDir(dir); len(left) != 1 || left[0].Name() != ".lock" {
			t.Errorf("%s: left %v", c.want, left)
		}
	}
}

func TestABrokenDownloadResumes(t *testing.T) {
	for _, c := range []struct {
		sum, left string
		ranges    []string
	}{
		{sum, "", []string{"bytes=3-"}},
		{"", "", []string{""}},
		{sum, "her", []string{"bytes=3-", ""}},
		{sum, content + content, []string{"bytes=20-", ""}},
	} {
		var ranges []string
		server, _ := serve(t, cut, cut, cut, cut, func(w http.ResponseWriter, r *http.Request) {
			ranges = append(ranges, r.Header.Get("Range"))
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
		})
		dir, from := t.TempDir(), Source{Address: server.URL, SHA256: c.sum}
		path := filepath.Join(dir, "file")
		if err := File(t.Context(), from, path); !errors.Is(err, io.ErrUnexpectedEOF) || exists(path) {
			t.Fatalf("a download that broke gave %v", err)
		}
		if c.left != "" {
			if err := os.WriteFile(filepath.Join(dir, ".file.partial"), []byte(c.left), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		err := File(t.Context(), from, path)
		if got, _ := os.ReadFile(path); err != nil || string(got) != content || !slices.Equal(ranges, c.ranges) {
			t.Errorf("%+v: got %q and %v, by the ranges %q", c, got, err, ranges)
		}
	}
}

func TestSilentServer(t *testing.T) {
	server, _ := serve(t, silent)
	from := Source{Address: server.URL, SHA256: sum, Patience: 10 * time.Millisecond}
	if err := File(t.Context(), from, filepath.Join(t.TempDir(), "file")); err == nil || !strings.Contains(err.Error(), "sent nothing") {
		t.Error(err)
	}
}

func TestInterrupt(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server, _ := serve(t, func(w http.ResponseWriter, r *http.Request) { cancel(); silent(w, r) })
	if err := File(ctx, Source{Address: server.URL, SHA256: sum}, filepath.Join(t.TempDir(), "file")); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
