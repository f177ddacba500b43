PACKAGES := ./... ./shared/lakefmt/...
# SQL runs on DuckDB, which needs a C compiler.
TAGS := $(if $(filter 1,$(shell go env CGO_ENABLED)),sql)
# Tests behind these tags need real parts, which they install on first use.
ALL_TAGS := $(TAGS) conformance engines e2e browser

.PHONY: build demo test lint browser conformance engines soak e2e packaging bench

build:
	go build -tags '$(TAGS)' -o bin/cdclake ./cmd/cdclake

demo:
	@go run ./cmd/cdclake demo

test:
	go test -tags '$(TAGS)' $(PACKAGES)

# golangci-lint runs go vet too.
lint:
	"$$(scripts/install-parts lint)/lint/bin/golangci-lint" run --build-tags '$(ALL_TAGS)' $(PACKAGES)
	scripts/check-api
	scripts/check-page

# To save pictures of every view: make browser ARGS=-screenshots=DIR
browser:
	scripts/install-parts chromium
	go test -tags '$(TAGS) browser' -count=1 -run '^TestPage' ./functions/cdc-query $(ARGS)

# To split or resume it: make soak FROM=50001 SEEDS=50000
FROM ?= 1
SEEDS ?= 100000
soak:
	go test -v -count=1 -timeout=0 -run '^TestSimulation$$' ./shared/lakefmt/internal/sim -from=$(FROM) -seeds=$(SEEDS)

conformance:
	go test -tags conformance -count=1 -timeout=30m ./conformance $(CONFORMANCE) $(ARGS)

# Trino is too heavy for every change.
engines:
	go test -tags 'conformance engines' -count=1 -timeout=30m -v -run '^TestTrino' ./conformance $(ARGS)

# For example: make bench ARGS='-only=folder -scale=0.1'
bench:
	go run ./bench $(ARGS)

e2e:
	go test -tags e2e -count=1 -timeout=30m -p 1 -v ./e2e/...

packaging:
	go test -tags e2e -count=1 -timeout=30m ./deploy
