package download

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheTokenStaysWithItsOrigin(t *testing.T) {
	var seen []string
	noting := func(next http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			seen = append(seen, r.Header.Get("Authorization"))
			next(w, r)
		}
	}
	to := func(address string) http.HandlerFunc {
		return http.RedirectHandler(address, http.StatusFound).ServeHTTP
	}
	for _, ask := range []func(Source) error{
		func(from Source) error { return File(t.Context(), from, filepath.Join(t.TempDir(), "file")) },
		func(from Source) error { _, err := Head(t.Context(), from, "X-Enough"); return err },
	} {
		seen = nil
		otherPort, _ := serve(t, noting(good))
		server, _ := serve(t, noting(to("/renamed")), noting(to(otherPort.URL)))
		err := ask(Source{Address: server.URL, Token: "secret"})
		if want := []string{"Bearer secret", "Bearer secret", ""}; err != nil || !slices.Equal(seen, want) {
			t.Errorf("the servers saw %q, want %q; %v", seen, want, err)
		}
	}
}

func TestAnOriginIsASchemeAHostAndAPort(t *testing.T) {
	home, _ := url.Parse("https://hub.test/a")
	for address, same := range map[string]bool{
		"https://HUB.test:443/b": true, "https://cdn.hub.test/a": false, "https://hub.test:8443/a": false,
		"http://hub.test/a": false, "http://hub.test:443/a": false, "https://hub.test@other.test/a": false,
	} {
		if u, _ := url.Parse(address); origin(u) == origin(home) != same {
			t.Errorf("%s: want %v", address, same)
		}
	}
}

func TestABusyServerIsAskedAgain(t *testing.T) {
	limited := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }
	server, requests := serve(t, limited, limited, limited, limited, limited, good)
	if got, err := Head(t.Context(), Source{Address: server.URL}, ""); err != nil || got.StatusCode != http.StatusOK || requests.Load() != 6 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

// The clock is synctest's, which starts in 2000 and moves only when all is waiting.
func TestPausesAreAsLongAsTheServerAsks(t *testing.T) {
	firstPause = 250 * time.Millisecond
	for _, c := range []struct {
		header, value string
		busyFor       time.Duration
		requests      int
		failure       string
	}{
		{"Retry-After", "3", 3 * time.Second, 2, ""},
		{"Retry-After", "Sat, 01 Jan 2000 00:01:00 GMT", time.Minute, 2, ""},
		{"RateLimit", `"resolvers";r=0;t=280`, 280 * time.Second, 2, ""},
		{"Retry-After", "soon", 3 * time.Second, 5, ""},
		{"Retry-After", "0", time.Hour, busyAttempts, "429"},
		{"Retry-After", "7200", time.Hour, 1, "a pause of 2h"},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, requests := time.Now(), 0
			answer := &http.Response{StatusCode: http.StatusTooManyRequests, Status: "429", Header: http.Header{}}
			answer.Header.Set(c.header, c.value)
			err := retry(t.Context(), func() error {
				if requests++; time.Since(start) < c.busyFor {
					return transient(answer)
				}
				return nil
			})
			if requests != c.requests || (err == nil) != (c.failure == "") || err != nil && !strings.Contains(err.Error(), c.failure) {
				t.Errorf("%+v: got %v after %d requests", c, err, requests)
			}
		})
	}
}

func TestAPauseCanBeInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	err := retry(ctx, func() error { cancel(); return busy{errors.New("busy"), longestPause} })
	if !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
