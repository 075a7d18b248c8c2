# The demo's events through Kafka into a live pipeline. See docs/guides/docker.md.

x-peerdrift: &peerdrift
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:3.9.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 10s
      retries: 12

  redis:
    image: redis:7.4-alpine
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  feeder:
    <<: *peerdrift
    entrypoint: [bash, -o, pipefail, -c]
    command: ["peerdrift demo --events | python /demo/feed.py kafka:9092 events"]
    volumes: ["./feed.py:/demo/feed.py:ro"]
    depends_on:
      kafka: {condition: service_healthy}

  pipeline:
    <<: *peerdrift
    restart: unless-stopped
    command: [run, /etc/peerdrift.toml]
    environment:
      PEERDRIFT_TOKEN: "${PEERDRIFT_TOKEN:?set it to a secret of your choice; the dashboard asks for it}"
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./peerdrift.toml:/etc/peerdrift.toml:ro", "data:/data"]
    stop_grace_period: 15s
    depends_on:
      redis: {condition: service_healthy}
      feeder: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8080/healthz').raise_for_status()"]
      start_period: 60s

volumes:
  kafka:
  redis:
  data:
