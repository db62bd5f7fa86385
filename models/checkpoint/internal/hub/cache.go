package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/download"
	"github.com/advgap/advgap/internal/fault"
)

var (
	remoteName = regexp.MustCompile(`^hf:(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w.+-]*(?:/\w[\w.+-]*)*))?$`)
	digest     = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

	errNotFound = errors.New("not found")
)

// A remote is a revision of a repository, and its place in the cache that huggingface_hub keeps.
type remote struct {
	id, revision string
	host, dir    string
	commit       string // "" until it is known
}

func newRemote(name string) (*remote, error) {
	parts := remoteName.FindStringSubmatch(name)
	if parts == nil {
		return nil, errors.New("write a hub's model as hf:OWNER/NAME or hf:OWNER/NAME@REVISION, such as hf:timm/resnet18.a1_in1k")
	}
	r := &remote{id: parts[1], revision: cmp.Or(parts[2], "main")}
	if u, err := url.Parse(endpoint()); err == nil && (u.Scheme == "http" || u.Scheme == "https") {
		r.host = u.Host
	}
	r.dir = filepath.Join(cacheFolder(), "models--"+strings.Replace(r.id, "/", "--", 1))
	known, _ := os.ReadFile(r.ref()) // The hub is asked if it is missing.
	r.commit = cmp.Or(digest.FindString(r.revision), digest.FindString(strings.TrimSpace(string(known))))
	return r, nil
}

func (r *remote) ref() string { return filepath.Join(r.dir, "refs", r.revision) }

func (r *remote) snapshot() folder { return folder(filepath.Join(r.dir, "snapshots", r.commit)) }

func (r *remote) source(file string, patience time.Duration) download.Source {
	address := fmt.Sprintf("%s/%s/resolve/%s/%s", endpoint(), r.id, url.PathEscape(r.revision), url.PathEscape(file))
	return download.Source{Address: address, Token: token(), Patience: patience}
}

// find returns the first of some files that the cache has, or else downloads the first that the hub has.
// What is in the cache is never brought up to date, so that a study keeps its models.
func (r *remote) find(ctx context.Context, files ...string) (string, error) {
	if path, err := r.snapshot().find(files...); err == nil && r.commit != "" {
		return path, nil
	}
	if variable := offline(); variable != "" {
		return "", fmt.Errorf("%s has no %s for it, and %s forbids a download", filepath.Dir(r.dir), either(files), variable)
	}
	for _, file := range files {
		if err := r.fetch(ctx, file); !errors.Is(err, errNotFound) {
			return r.snapshot().path(file), err
		}
	}
	return "", fmt.Errorf("%s has no %s for it; %s", r.host, either(files), accessAdvice())
}

func accessAdvice() string {
	if isTrue(withholdToken) {
		return "check the name, and if it is private or gated, unset " + withholdToken + ", which keeps your token back"
	}
	return "check the name, and set HF_TOKEN if it is private or gated"
}

func (r *remote) fetch(ctx context.Context, file string) error {
	commit, etag, err := r.lookUp(ctx, file)
	if r.commit != "" && commit != "" && commit != r.commit { // The repository has changed, and the files must be of one commit.
		r.revision = r.commit
		commit, etag, err = r.lookUp(ctx, file)
	}
	if err != nil {
		return err
	}
	from := r.source(file, seconds("HF_HUB_DOWNLOAD_TIMEOUT"))
	if r.commit = commit; len(etag) == 64 { // A small file has git's hash instead.
		from.SHA256 = etag
	}
	if err := download.File(ctx, from, filepath.Join(r.dir, "blobs", etag)); err != nil {
		return fault.Failed(fmt.Errorf("downloading its %s: %w", file, err))
	}
	return r.record(file, etag)
}

// record links a snapshot's file to its content, and the revision to its commit.
func (r *remote) record(file, etag string) error {
	place := r.snapshot().path(file)
	if err := errors.Join(os.MkdirAll(filepath.Dir(place), 0o777), os.MkdirAll(filepath.Dir(r.ref()), 0o777)); err != nil {
		return err
	}
	if err := os.Symlink(filepath.Join("..", "..", "blobs", etag), place); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if r.revision == r.commit {
		return nil
	}
	return atomicfile.WriteBytes(r.ref(), []byte(r.commit))
}

// lookUp asks the hub for the commit that a file is of, and for the name of its content. A missing file may have a commit too.
func (r *remote) lookUp(ctx context.Context, file string) (commit, etag string, err error) {
	if r.host == "" {
		return "", "", errors.New("HF_ENDPOINT is not an http:// or https:// address")
	}
	const linked = "X-Linked-Etag" // A redirect with it leads to a store of files, which knows nothing of commits.
	response, err := download.Head(ctx, r.source(file, cmp.Or(seconds("HF_HUB_ETAG_TIMEOUT"), time.Minute)), linked)
	if err != nil {
		return "", "", fault.Failed(fmt.Errorf("its %s is not in the cache, and asking %s failed: %w", file, r.host, err))
	}
	commit = digest.FindString(response.Header.Get("X-Repo-Commit"))
	etag = strings.Trim(strings.TrimPrefix(cmp.Or(response.Header.Get(linked), response.Header.Get("ETag")), "W/"), `"`)
	switch code := response.StatusCode; {
	case code == http.StatusNotFound:
		err = errNotFound
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		err = fmt.Errorf("%s does not give its %s (%s); %s", r.host, file, response.Status, accessAdvice())
	case code >= http.StatusBadRequest || commit == "" || !digest.MatchString(etag):
		err = fault.Failed(fmt.Errorf("%s answered %s, and did not describe its %s; check HF_ENDPOINT", r.host, response.Status, file))
	}
	return commit, etag, err
}
