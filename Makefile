PREFIX ?= /usr/local
BIN = bin
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

GO_BUILD = CGO_ENABLED=0 go build -buildvcs=false -ldflags '-X main.version=$(VERSION)'

.PHONY: build install dist test bench fault sim docs

# Writes bin/latchkey-node and bin/latchkey. Go knows what is out of date, so make does not ask.
build:
	$(GO_BUILD) -o '$(BIN)/latchkey-node' ./cmd/node
	$(GO_BUILD) -o '$(BIN)/latchkey' ./cmd/latchkey

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install bin/latchkey-node bin/latchkey '$(DESTDIR)$(PREFIX)/bin'

# Writes archives and Debian packages to dist/. Needs dpkg-deb. TARGETS is a list of OS/ARCH.
dist:
	scripts/dist.sh '$(VERSION)' $(TARGETS)

# Needs only Go. A test that needs another program skips without it.
# The programs are compiled first, or the first test to start a node would compile them beside go test.
test:
	scripts/quick.sh go build -buildvcs=false ./cmd/...
	scripts/quick.sh go test -vet=off -p 3 ./...

# Needs redis-server and redis-benchmark, and builds etcd. `make bench ARGS=--help` lists the options.
bench:
	go run ./test/bench $(ARGS)

fault:
	go run ./test/fault/cmd/fault $(ARGS)

sim:
	@go run ./test/sim/cmd/sim $(ARGS)

# Rewrites the pages that are generated from the code.
docs:
	go run ./test/reference docs/commands.md
