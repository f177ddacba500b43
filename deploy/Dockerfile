# The CLI without SQL, to run `cdclake connect`. From the repository's root:
#   docker build -f deploy/Dockerfile -t cdclake .
ARG GO_IMAGE=golang:1.26.8-bookworm
ARG BASE_IMAGE=alpine:3.22.2

FROM ${GO_IMAGE} AS build
ARG CGO_ENABLED=0
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    go build -trimpath -buildvcs=false -ldflags=-s -o cdclake ./cmd/cdclake

FROM ${BASE_IMAGE}
COPY --from=build /src/cdclake /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["cdclake"]
