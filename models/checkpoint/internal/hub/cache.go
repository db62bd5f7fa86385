// Package hub reads the image classifiers that timm and transformers publish, from Hugging Face or from a folder.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/download"
	"github.com/advgap/advgap/internal/fault"
)

const (
	prefix = "hf:"

	configFile, processorFile, weightsFile = "config.json", "preprocessor_config.json", "model.safetensors"
)

// isRemote reports whether a model's name is that of a repository on the hub.
func isRemote(name string) bool { return strings.HasPrefix(name, prefix) }

// Is reports whether a model's name is that of a repository, on the hub or in a folder.
func Is(name string) bool {
	_, err := os.Stat(filepath.Join(name, configFile))
	return isRemote(name) || err == nil
}

var (
	remoteName = regexp.MustCompile(`^hf:(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w.-]*))?$`)
	digest     = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
)

// A remote is a revision of a repository, and its place in the cache that huggingface_hub keeps.
type remote struct {
	id, revision string
	dir          string
	commit       string // "" until it is known
}

func newRemote(name string) (*remote, error) {
	parts := remoteName.FindStringSubmatch(name)
	if parts == nil {
		return nil, errors.New("write a hub's model as hf:OWNER/NAME, such as hf:timm/resnet18.a1_in1k")
	}
	cache := cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(home(), "hub"))
	r := &remote{id: parts[1], revision: cmp.Or(parts[2], "main"), dir: filepath.Join(cache, "models--"+strings.Replace(parts[1], "/", "--", 1))}
	known, _ := os.ReadFile(filepath.Join(r.dir, "refs", r.revision)) // The hub is asked if it is missing.
	r.commit = cmp.Or(digest.FindString(r.revision), digest.FindString(strings.TrimSpace(string(known))))
	return r, nil
}

func home() string {
	cache, _ := os.UserCacheDir() // Without one, the cache lies in the working folder.
	return cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cache, "huggingface"))
}

func (r *remote) source(file string) download.Source {
	saved, _ := os.ReadFile(filepath.Join(home(), "token")) // Most models need none.
	endpoint := strings.TrimSuffix(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	return download.Source{
		Address: fmt.Sprintf("%s/%s/resolve/%s/%s", endpoint, r.id, r.revision, file),
		Token:   strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), string(saved))),
	}
}

// path returns a file's place in the cache, and downloads it if it is not there.
// What is there is never brought up to date, so that a study keeps its models.
func (r *remote) path(ctx context.Context, file string) (string, error) {
	place := func() string { return filepath.Join(r.dir, "snapshots", r.commit, file) }
	if _, err := os.Stat(place()); err == nil && r.commit != "" {
		return place(), nil
	}
	if slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv("HF_HUB_OFFLINE"))) {
		return "", fmt.Errorf("its %s is not in %s, and HF_HUB_OFFLINE forbids a download", file, filepath.Dir(r.dir))
	}
	from := r.source(file)
	commit, etag, err := lookUp(ctx, from, file)
	if err != nil {
		return "", err
	}
	if r.commit != "" && commit != r.commit { // The repository has changed, and the files must be of one commit.
		r.revision = r.commit
		from = r.source(file)
		if commit, etag, err = lookUp(ctx, from, file); err != nil {
			return "", err
		}
	}
	if r.commit = commit; len(etag) == 64 { // A small file has git's hash instead.
		from.SHA256 = etag
	}
	if err := download.File(ctx, from, filepath.Join(r.dir, "blobs", etag)); err != nil {
		return "", fault.Failed(fmt.Errorf("downloading its %s: %w", file, err))
	}
	return place(), r.record(place(), etag)
}

// record links a snapshot's file to its content, and the revision to its commit.
func (r *remote) record(place, etag string) error {
	refs := filepath.Join(r.dir, "refs")
	if err := errors.Join(os.MkdirAll(filepath.Dir(place), 0o777), os.MkdirAll(refs, 0o777)); err != nil {
		return err
	}
	if err := os.Symlink(filepath.Join("..", "..", "blobs", etag), place); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if r.revision == r.commit {
		return nil
	}
	return atomicfile.WriteBytes(filepath.Join(refs, r.revision), []byte(r.commit))
}

// lookUp asks the hub for the commit that a file is of, and for the name of its content.
func lookUp(ctx context.Context, from download.Source, file string) (commit, etag string, err error) {
	request, err := from.Request(ctx, http.MethodHead)
	if err != nil {
		return "", "", fmt.Errorf("HF_ENDPOINT is no address: %w", err)
	}
	client := http.Client{Timeout: 2 * time.Minute, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.Response.Header.Get("X-Linked-Etag") != "" || len(via) > 5 { // The rest of the way leads to a store of files.
			return http.ErrUseLastResponse
		}
		return nil
	}}
	response, err := client.Do(request)
	if err != nil {
		return "", "", fault.Failed(fmt.Errorf("it is not in the cache, and %s cannot be reached: %w", request.URL.Host, errors.Unwrap(err)))
	}
	defer response.Body.Close()
	commit = response.Header.Get("X-Repo-Commit")
	etag = strings.Trim(strings.TrimPrefix(cmp.Or(response.Header.Get("X-Linked-Etag"), response.Header.Get("ETag")), "W/"), `"`)
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized, code == http.StatusForbidden, code == http.StatusNotFound:
		err = fmt.Errorf("%s has no %s for it (%s); check the name, and set HF_TOKEN if it is private or gated", request.URL.Host, file, response.Status)
	case code >= http.StatusBadRequest || !digest.MatchString(commit) || !digest.MatchString(etag):
		err = fault.Failed(fmt.Errorf("%s answered %s, and did not describe its %s; try again, or check HF_ENDPOINT", request.URL.Host, response.Status, file))
	}
	return commit, etag, err
}
