# Three nodes on one machine, for trying Latchkey out:
#
#   docker compose -f deploy/compose.yaml up --build
#   redis-cli -p 7001
#
# There is no password and no TLS, so the ports are published on loopback only.
name: latchkey

x-node: &node
  build: ..
  restart: on-failure
  stop_grace_period: 30s
  environment:
    LATCHKEY_PEERS: n1=n1:16379,n2=n2:16379,n3=n3:16379
    LATCHKEY_PEER_LISTEN: 0.0.0.0:16379
    LATCHKEY_HTTP_LISTEN: 0.0.0.0:26379
    LATCHKEY_INSECURE: "true"

services:
  n1:
    <<: *node
    command: [--id=n1, --advertise=127.0.0.1:7001]
    ports: ["127.0.0.1:7001:6379", "127.0.0.1:27001:26379"]
    volumes: ["n1:/data"]
  n2:
    <<: *node
    command: [--id=n2, --advertise=127.0.0.1:7002]
    ports: ["127.0.0.1:7002:6379", "127.0.0.1:27002:26379"]
    volumes: ["n2:/data"]
  n3:
    <<: *node
    command: [--id=n3, --advertise=127.0.0.1:7003]
    ports: ["127.0.0.1:7003:6379", "127.0.0.1:27003:26379"]
    volumes: ["n3:/data"]

volumes:
  n1:
  n2:
  n3:
