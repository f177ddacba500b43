PACKAGES := ./... ./shared/lakefmt/...
TAGS := $(if $(shell command -v $$(go env CC)),sql)

.PHONY: build test lint

build:
	go build -tags '$(TAGS)' $(PACKAGES)

test:
	go test -tags '$(TAGS)' $(PACKAGES)

lint:
	go vet -tags '$(TAGS)' $(PACKAGES)
