package download

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/advgap/advgap/internal/progress"
)

const (
	attempts     = 4
	busyAttempts = 8 // Their pauses add up to half a minute.
	longestPause = 15 * time.Minute
)

var firstPause = 250 * time.Millisecond // doubles with each attempt

// A refusal is an answer that asking again would not change.
type refusal struct{ error }

// busy is the answer of a server that asks its clients to come back later.
type busy struct {
	error
	pause time.Duration // 0 if it does not say
}

// transient returns the error of an answer that asking again may change, or nil.
func transient(response *http.Response) error {
	err := fmt.Errorf("the server answered %s", response.Status)
	switch code := response.StatusCode; {
	case code == http.StatusTooManyRequests, code == http.StatusServiceUnavailable:
		pause := requestedPause(response.Header)
		if pause > longestPause {
			return refusal{fmt.Errorf("%w, and asks for a pause of %v", err, pause.Round(time.Second))}
		}
		return busy{err, pause}
	case code == http.StatusRequestTimeout, code >= http.StatusInternalServerError:
		return err
	}
	return nil
}

// spentQuota matches the RateLimit header of Hugging Face's hub when no requests remain, and gives the seconds until some do.
var spentQuota = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)`)

func requestedPause(header http.Header) time.Duration {
	after := header.Get("Retry-After")
	if match := spentQuota.FindStringSubmatch(header.Get("RateLimit")); match != nil {
		after = match[1]
	}
	if date, err := http.ParseTime(after); err == nil {
		return max(0, time.Until(date))
	}
	seconds, _ := strconv.ParseUint(after, 10, 32) // Other text asks for nothing.
	return time.Duration(seconds) * time.Second
}

// retry calls try until it succeeds, is refused, or has failed too often.
func retry(ctx context.Context, try func() error) error {
	for attempt := 1; ; attempt++ {
		err, limit := try(), attempts
		var server busy
		if errors.As(err, &server) {
			limit = busyAttempts
		}
		if err == nil || attempt >= limit || errors.As(err, new(refusal)) {
			return err
		}
		pause := server.pause + firstPause<<(attempt-1)
		if server.error != nil && pause >= time.Second {
			progress.Printf(ctx, "%v; trying again in %v", err, pause.Round(time.Second))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
