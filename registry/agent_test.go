//go:build linux

package registry_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/proofmark/proofmark/registry"
)

func TestACredentialNamesTheAgentsModel(t *testing.T) {
	t.Parallel()
	const skill = "../examples/commit-style"
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case r.Header.Get("Authorization") != "Bearer the-operators-key":
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(string(body), "commit-style") && !strings.Contains(string(body), "tool_call_id"):
			fmt.Fprint(w, `{"choices": [{"message": {"tool_calls": [{"function": {"name": "skill", "arguments": {"name": "commit-style"}}}]}}]}`)
		default:
			fmt.Fprint(w, `{"choices": [{"message": {"content": "Done."}}]}`)
		}
	}))
	t.Cleanup(endpoint.Close)
	n := newNode(t, registry.Location{}, "--agent=builtin", "--seeds=1", "--model=scripted", "--model-url="+endpoint.URL)
	n.Env = append(n.Env, "PROOFMARK_MODEL_KEY=the-operators-key")
	n.start(t)

	out, _ := n.run(t, 0, "certify", skill)
	contains(t, out, "compliant (agent)")
	out, _ = n.run(t, 0, "verify", skill, "--trust", must(n.client.Facts(t.Context()))(t).DID, "--min-evidence=agent")
	contains(t, out, "with the model scripted")
}
