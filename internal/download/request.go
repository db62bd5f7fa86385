package download

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const usualPatience = 30 * time.Second

// A Source is a file on a server.
type Source struct {
	Address  string
	SHA256   string        // "" if it is not known
	Token    string        // for the address's own origin, and no other that it redirects to
	Patience time.Duration // with a server that sends nothing; 0 is half a minute
}

// Head asks about the file, and returns an answer that asking again would not change.
// It follows redirects until one of them has the header stop.
func Head(ctx context.Context, from Source, stop string) (response *http.Response, err error) {
	err = retry(ctx, func() error {
		ctx, _, done := from.watch(ctx)
		defer done()
		response, err = from.send(ctx, http.MethodHead, http.Header{}, stop)
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
	return response, err
}

// send makes one request. An answer that says to ask again is an error.
func (s Source) send(ctx context.Context, method string, header http.Header, stop string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.Address, nil)
	if err != nil {
		return nil, refusal{err}
	}
	request.Header = header
	request.Header.Set("Accept-Encoding", "identity") // or a .gz file may arrive unpacked
	client := http.Client{Transport: bearer{s.Token, origin(request.URL)}, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.Response.Header.Get(stop) != "" || len(via) == maxRedirects {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	response, err := client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // without the address, which the caller knows
	}
	if err := transient(response); err != nil {
		return nil, errors.Join(err, response.Body.Close())
	}
	return response, nil
}

// A bearer adds a token to the requests for one origin. Left to itself, net/http would
// pass it on to another port, to a subdomain, and from https to http.
type bearer struct{ token, origin string }

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	if b.token != "" && origin(request.URL) == b.origin {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+b.token)
	}
	return http.DefaultTransport.RoundTrip(request)
}

func origin(u *url.URL) string {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return u.Scheme + " " + strings.ToLower(u.Hostname()) + " " + port
}

// watch returns a context that is cancelled once the server has been silent for too long. heard restarts that wait.
func (s Source) watch(ctx context.Context) (_ context.Context, heard, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	patience := cmp.Or(s.Patience, usualPatience)
	timer := time.AfterFunc(patience, func() { cancel(fmt.Errorf("the server sent nothing for %v", patience)) })
	context.AfterFunc(ctx, func() { timer.Stop() })
	return ctx, func() { timer.Reset(patience) }, func() { cancel(nil) }
}
