# Builds functions/$FUNCTION. Compose builds from the repository's root, with SOURCE=.
ARG GO_IMAGE=golang:1.26.8-bookworm
ARG WATCHDOG_IMAGE=ghcr.io/openfaas/of-watchdog:0.11.6
# It has glibc and libstdc++, which DuckDB needs.
ARG BASE_IMAGE=debian:12.12-slim

FROM ${WATCHDOG_IMAGE} AS watchdog

FROM ${GO_IMAGE} AS build
ARG SOURCE=src
ARG FUNCTION
ARG CGO_ENABLED=0
ARG TAGS=
WORKDIR /src
COPY ${SOURCE} .
# With no `go mod download`, only the function that imports DuckDB fetches it.
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    go build -trimpath -buildvcs=false -ldflags=-s -tags="$TAGS" -o handler "./functions/$FUNCTION/cmd"

FROM ${BASE_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
WORKDIR /app
COPY --from=watchdog /fwatchdog ./
COPY --from=build /src/handler ./
USER 65532:65532

# After SIGTERM the watchdog takes calls for healthcheck_interval, so the handler lingers as long.
ENV mode=http fprocess=./handler upstream_url=http://127.0.0.1:8082 ready_path=/readyz \
    healthcheck_interval=5s LAKE_LINGER=5s prefix_logs=false log_buffer_size=-1

HEALTHCHECK --interval=5s CMD ["./fwatchdog", "-run-healthcheck"]
CMD ["./fwatchdog"]
