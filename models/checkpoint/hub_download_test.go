package checkpoint_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models/checkpoint"
)

var hubCommit = strings.Repeat("c", 40)

// A fakeHub serves a folder as me/vit.v1, and redirects to a store of files on another port.
type fakeHub struct {
	*httptest.Server
	home, revision string
	token          string // that it asks for, if any
	corrupt        bool
	busy           int      // requests that it is still to turn away
	seen, leaked   []string // the tokens that came to it, and to its store
}

// newHub also sets the variables to those of a new user of that hub.
func newHub(t *testing.T, dir string) *fakeHub {
	h := &fakeHub{home: t.TempDir(), revision: "main"}
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.leaked = append(h.leaked, r.Header.Values("Authorization")...)
		content, _ := os.ReadFile(dir + r.URL.Path)
		if h.corrupt && strings.HasSuffix(r.URL.Path, ".safetensors") {
			content[len(content)-1]++
		}
		_, _ = w.Write(content)
	}))
	routes := http.NewServeMux()
	routes.HandleFunc("/me/vit.v1/resolve/{revision}/{file}", func(w http.ResponseWriter, r *http.Request) {
		h.seen = append(h.seen, r.Header.Values("Authorization")...)
		content, err := os.ReadFile(filepath.Join(dir, r.PathValue("file")))
		switch h.busy--; {
		case h.busy >= 0:
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
		case h.token != "" && r.Header.Get("Authorization") != "Bearer "+h.token:
			w.WriteHeader(http.StatusUnauthorized)
		case err != nil || r.PathValue("revision") != h.revision:
			w.WriteHeader(http.StatusNotFound)
		default:
			w.Header().Set("X-Repo-Commit", hubCommit)
			w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
			http.Redirect(w, r, store.URL+"/"+r.PathValue("file"), http.StatusFound)
		}
	})
	h.Server = httptest.NewServer(routes)
	t.Cleanup(store.Close)
	t.Cleanup(h.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "HF_") || strings.HasPrefix(name, "HUGGING") {
			t.Setenv(name, "")
		}
	}
	setAll(t, "HOME="+h.home+" HF_ENDPOINT="+h.URL+" XDG_CACHE_HOME= TRANSFORMERS_OFFLINE=")
	return h
}

func setAll(t *testing.T, variables string) {
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func TestARepositoryIsDownloadedOnceIntoTheUsualCache(t *testing.T) {
	h := newHub(t, "testdata/hub/vit")
	h.token, h.corrupt = "secret", true
	fails := func(variables, name, cause string, mistake bool) {
		t.Helper()
		setAll(t, variables)
		if _, err := checkpoint.Files(t.Context(), name); err == nil || !strings.Contains(err.Error(), cause) || fault.Is(err) != mistake {
			t.Errorf("%s: got %v, want %q", name, err, cause)
		}
	}
	fails("TRANSFORMERS_OFFLINE=yes", "hf:me/vit.v1", "TRANSFORMERS_OFFLINE forbids", true)
	fails("HF_HUB_OFFLINE=1", "hf:me/vit.v1", "HF_HUB_OFFLINE forbids", true)
	fails("HF_HUB_OFFLINE=0", "hf:vit", "hf:OWNER/NAME", true)
	fails("", "hf:me/vit.v1@a/../../b", "hf:OWNER/NAME", true)
	fails("", "hf:me/vit.v1", "set HF_TOKEN", true)
	fails("HF_TOKEN=secret HF_HUB_DISABLE_IMPLICIT_TOKEN=1", "hf:me/vit.v1", "unset HF_HUB_DISABLE_IMPLICIT_TOKEN", true)
	fails("HF_HUB_DISABLE_IMPLICIT_TOKEN=0", "hf:me/vit.v1@v9", "has no config.json", true)
	fails("", "hf:me/vit.v1", "wrong checksum", false)
	h.corrupt, h.busy = false, 1
	files, err := checkpoint.Files(t.Context(), "hf:me/vit.v1")
	testkit.OK(t, err)
	cache := filepath.Join(h.home, ".cache/huggingface/hub/models--me--vit.v1")
	if files[2] != filepath.Join(cache, "snapshots", hubCommit, "model.safetensors") || string(read(t, cache+"/refs/main")) != hubCommit {
		t.Errorf("got %q", files)
	}
	if h.leaked != nil {
		t.Errorf("the store of files was sent %q", h.leaked)
	}
	h.Close()
	_, err = checkpoint.Describe("hf:me/vit.v1")
	testkit.OK(t, err)
}

func TestOtherWeightsAreDownloadedFromAPullRequest(t *testing.T) {
	for _, weights := range []string{"shards", "pickled"} {
		dir := repository(t, "vit", weights, nil)
		h := newHub(t, dir)
		h.revision = "refs/pr/1"
		files, err := checkpoint.Files(t.Context(), "hf:me/vit.v1@refs/pr/1")
		testkit.OK(t, err)
		ref := read(t, h.home+"/.cache/huggingface/hub/models--me--vit.v1/refs/refs/pr/1")
		if all, _ := os.ReadDir(dir); len(files) != len(all) || string(ref) != hubCommit {
			t.Errorf("%s: got %q, and the commit %s", weights, files, ref)
		}
		h.Close()
		_, err = checkpoint.Describe("hf:me/vit.v1@refs/pr/1")
		testkit.OK(t, err)
	}
}

func TestTheHubsVariablesMeanWhatTheyDoInPython(t *testing.T) {
	const usual = ".cache/huggingface/hub"
	for _, c := range []struct{ variables, cache, token string }{
		{"HF_HOME=~/hf", "hf/hub", "saved"},
		{"PLACE=hf HF_HOME=$HOME/${PLACE}", "hf/hub", "saved"},
		{"HF_HOME=~/$NO_SUCH_VARIABLE", "$NO_SUCH_VARIABLE/hub", ""},
		{"XDG_CACHE_HOME=~/xdg", "xdg/huggingface/hub", ""},
		{"HF_HOME=~/hf HUGGINGFACE_HUB_CACHE=~/old", "old", "saved"},
		{"HF_HUB_CACHE=~/new HUGGINGFACE_HUB_CACHE=~/old", "new", ""},
		{"HF_TOKEN_PATH=~/hf/token", usual, "saved"},
		{"HF_TOKEN_PATH=~/hf/token HUGGING_FACE_HUB_TOKEN=old", usual, "old"},
		{"HF_TOKEN=new HUGGING_FACE_HUB_TOKEN=old", usual, "new"},
		{"HF_HOME=~/hf HF_TOKEN=new HF_HUB_DISABLE_IMPLICIT_TOKEN=true", "hf/hub", ""},
	} {
		t.Run("", func(t *testing.T) {
			h := newHub(t, "testdata/hub/vit")
			testkit.OK(t, os.Mkdir(h.home+"/hf", 0o700))
			testkit.OK(t, os.WriteFile(h.home+"/hf/token", []byte("saved\n"), 0o600))
			setAll(t, c.variables)
			files, err := checkpoint.Files(t.Context(), "hf:me/vit.v1")
			testkit.OK(t, err)
			sent := strings.TrimPrefix(strings.Join(slices.Compact(h.seen), " "), "Bearer ")
			if !strings.HasPrefix(files[0], filepath.Join(h.home, c.cache, "models--me--vit.v1")) || sent != c.token {
				t.Errorf("%s: got %s, with the token %q", c.variables, files[0], sent)
			}
		})
	}
}
