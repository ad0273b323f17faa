# Untested: this file has not been run. docs/how-to/deploy.md says how to make the .env that it needs.
name: lakemark

x-lakemark: &lakemark
  build: .
  restart: unless-stopped
  # Running requests get 20 seconds.
  stop_grace_period: 30s
  environment:
    LAKEMARK_DATABASE: postgresql://lakemark:${POSTGRES_PASSWORD:?set it in .env}@postgres/lakemark
    LAKEMARK_SEARCH: http://opensearch:9200/lakemark
    LAKEMARK_KAFKA: ${LAKEMARK_KAFKA:-}
    LAKEMARK_SECRET_KEY: ${LAKEMARK_SECRET_KEY:?set it in .env}
    LAKEMARK_ADMIN_TOKEN: ${LAKEMARK_ADMIN_TOKEN:?set it in .env}
  depends_on:
    postgres: {condition: service_healthy}
    opensearch: {condition: service_healthy}

services:
  server-1:
    <<: *lakemark
    command: [serve, --no-lead]
    ports: ["127.0.0.1:8090:8090"]

  server-2:
    <<: *lakemark
    command: [serve, --no-lead]
    ports: ["127.0.0.1:8091:8090"]

  worker:
    <<: *lakemark
    command: [worker]
    # It has no port. The servers' metrics say who leads.
    healthcheck: {disable: true}

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: lakemark
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, lakemark]
      interval: 5s
      start_period: 60s

  # OpenSearch and Kafka have no logins here, and so publish no port.
  opensearch:
    image: opensearchproject/opensearch:3.5.0
    restart: unless-stopped
    environment:
      discovery.type: single-node
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      DISABLE_SECURITY_PLUGIN: "true"
      OPENSEARCH_JAVA_OPTS: -Xms1g -Xmx1g
    volumes: ["opensearch:/usr/share/opensearch/data"]
    healthcheck:
      test: [CMD, curl, --silent, --fail, "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow&timeout=3s"]
      interval: 5s
      start_period: 120s

  kafka:
    image: apache/kafka:3.9.0
    profiles: [kafka]
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]

volumes:
  postgres:
  opensearch:
  kafka:
