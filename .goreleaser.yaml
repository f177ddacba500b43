version: 2
project_name: cdclake

builds:
  # SQL needs cgo and a toolchain for each platform, so the archives have everything else.
  - main: ./cmd/cdclake
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/cdclake/cdclake/internal/host/cli.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    files: [LICENSE, README.md, docs/*, deploy/monitoring/alerts.yml, deploy/monitoring/dashboard.json]

checksum:
  name_template: checksums.txt

release:
  github: {owner: cdclake, name: cdclake}
  draft: true
