package testbed

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// Trino is a running server of one node.
type Trino struct {
	*Process
	url string
}

// StartTrino starts a server in dir, and waits until it is ready. catalogs holds the properties of each by its name.
func StartTrino(dir string, catalogs map[string]string) (*Trino, error) {
	part, err := Part("trino")
	if err != nil {
		return nil, err
	}
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(address) // It is a listener's.
	files := map[string]string{"config.properties": strings.Join([]string{
		"node.environment=test", "node.bind-ip=" + host, "node.internal-address=" + host, "http-server.http.port=" + port,
		"discovery.uri=http://" + address, "plugin.dir=" + filepath.Join(part, "server", "plugin"), "web-ui.enabled=false",
	}, "\n")}
	for name, properties := range catalogs {
		files["catalog/"+name+".properties"] = properties
	}
	if err := os.MkdirAll(filepath.Join(dir, "etc", "catalog"), 0o700); err != nil {
		return nil, err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, "etc", name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	cmd := Command(nil, filepath.Join(part, "bin", "java"), "-Xmx2G", "-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true",
		"-Dconfig=etc/config.properties", "-cp", filepath.Join(part, "server", "lib", "*"), "io.trino.server.TrinoServer")
	cmd.Dir = dir
	process, err := Start(cmd)
	if err != nil {
		return nil, err
	}
	t := &Trino{process, "http://" + address}
	return t, t.Await(func() bool { return strings.Contains(t.Log(), "SERVER STARTED") })
}

// trinoPage is one of the answers to a statement.
type trinoPage struct {
	NextURI string
	Columns []struct{ Name string }
	Data    [][]any
	Error   *struct{ Message string }
}

// Query runs a statement. Times and decimals come as text, and bytes as base64.
func (t *Trino) Query(sql string) (rows []map[string]any, _ error) {
	page, err := fetchTrinoPage(http.MethodPost, t.url+"/v1/statement", sql)
	for ; err == nil; page, err = fetchTrinoPage(http.MethodGet, page.NextURI, "") {
		for _, values := range page.Data {
			row := map[string]any{}
			for i, column := range page.Columns {
				row[column.Name] = values[i]
			}
			rows = append(rows, row)
		}
		if page.NextURI == "" {
			return rows, nil
		}
	}
	return nil, fmt.Errorf("%.200s: %w", sql, err)
}

func fetchTrinoPage(method, url, body string) (page trinoPage, _ error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return page, err
	}
	request.Header = http.Header{"X-Trino-User": {"cdclake"}, "X-Trino-Time-Zone": {"UTC"}, "X-Trino-Client-Capabilities": {"PARAMETRIC_DATETIME"}}
	response, err := client.Do(request)
	if err != nil {
		return page, err
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber()
	err = decoder.Decode(&page)
	if page.Error != nil {
		return page, errors.New(page.Error.Message)
	}
	return page, err
}
