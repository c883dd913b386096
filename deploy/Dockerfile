# From the root of the checkout: docker build -f deploy/Dockerfile -t caddy-webhook-inbox .
FROM golang:1.26 AS build
RUN go install github.com/caddyserver/xcaddy/cmd/xcaddy@v0.4.5
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
	CGO_ENABLED=0 xcaddy build v2.11.9 --with github.com/caddywebhookinbox/caddy-webhook-inbox@v0.0.0=. --output /usr/bin/caddy

# Caddy's image keeps its data, and so the events, under /data. It has no VOLUME, on
# which the inbox relies: with nothing mounted there, it refuses to start.
FROM caddy:2.11-alpine
COPY --from=build /usr/bin/caddy /usr/bin/caddy
