package connect

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/ingest/tables"
)

// Discover returns the topics in the annotations of the functions that match [GatewayConfig.Function],
// and from then on sends each topic to those that list it. Other functions expect single records, and must not see the token.
func (g *Gateway) Discover(ctx context.Context) ([]string, error) {
	functions, err := g.functions(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the functions: %w; give --topics, or the gateway's password as BASIC_AUTH_PASSWORD", err)
	}
	ours := tables.Wildcard(g.Function)
	subscribers := map[string][]string{}
	for _, f := range functions {
		address := strings.TrimSuffix(f.Name+"."+f.Namespace, ".")
		if !ours.MatchString(f.Name) && !ours.MatchString(address) {
			continue
		}
		for topic := range strings.SplitSeq(f.Annotations["topic"], ",") {
			topic = strings.TrimSpace(topic)
			exact := topicName.MatchString(topic) && !strings.Contains(topic, "*")
			if exact && topic != "cron-function" && !slices.Contains(subscribers[topic], address) {
				subscribers[topic] = append(subscribers[topic], address)
			}
		}
	}
	if len(subscribers) == 0 {
		return nil, fmt.Errorf("no function named %s has an exact name in its topic annotation: deploy one, or give --function or --topics", g.Function)
	}
	g.subscribers.Store(&subscribers)
	return slices.Sorted(maps.Keys(subscribers)), nil
}

type function struct {
	Name, Namespace string
	Annotations     map[string]string
}

func (g *Gateway) functions(ctx context.Context) ([]function, error) {
	var namespaces []string
	if err := g.system(ctx, "namespaces", "", &namespaces); err != nil {
		return nil, err
	}
	if len(namespaces) == 0 {
		namespaces = []string{""}
	}
	var all []function
	for _, namespace := range namespaces {
		var functions []function
		if err := g.system(ctx, "functions", namespace, &functions); err != nil {
			return nil, err
		}
		all = append(all, functions...)
	}
	return all, nil
}

func (g *Gateway) system(ctx context.Context, route, namespace string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	target := g.base.JoinPath("system", route)
	if namespace != "" {
		target.RawQuery = url.Values{"namespace": {namespace}}.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	if g.Password != "" {
		request.SetBasicAuth(g.User, g.Password)
	}
	_, err = g.do(request, answer)
	return err
}
