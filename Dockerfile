FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN make build VERSION="$VERSION" && install -d -m 700 /data

FROM scratch
COPY --from=build /src/bin/ /usr/bin/
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
ENV LATCHKEY_DIR=/data/node LATCHKEY_LISTEN=0.0.0.0:6379
VOLUME /data
EXPOSE 6379 16379 26379
ENTRYPOINT ["/usr/bin/latchkey-node"]
