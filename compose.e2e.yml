# Long-lived servers for trying the toolkit by hand:  docker compose -f compose.e2e.yml up --wait
# Image pins come from toolkit/harness/stack/images.py; docs/stack.md lists the addresses.
name: toolkit-e2e

services:
  mariadb:
    image: ${TOOLKIT_MARIADB_IMAGE:-mariadb:10.11.19}
    command: ["--character-set-server=utf8mb4"]
    environment:
      MARIADB_ROOT_PASSWORD: ${TOOLKIT_E2E_PASSWORD:-toolkit}
      MARIADB_DATABASE: toolkit
    ports:
      - "127.0.0.1:13306:3306"
    healthcheck:
      test: ["CMD", "healthcheck.sh", "--connect", "--innodb_initialized"]
      interval: 2s
      timeout: 5s
      retries: 60

  postgresql:
    image: ${TOOLKIT_POSTGRESQL_IMAGE:-postgres:18.1}
    environment:
      POSTGRES_PASSWORD: ${TOOLKIT_E2E_PASSWORD:-toolkit}
      POSTGRES_DB: toolkit
    ports:
      - "127.0.0.1:15432:5432"
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1"]
      interval: 2s
      timeout: 5s
      retries: 60

  opensearch:
    image: ${TOOLKIT_OPENSEARCH_IMAGE:-opensearchproject/opensearch:3.5.0}
    environment:
      discovery.type: single-node
      cluster.routing.allocation.disk.threshold_enabled: "false"
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      DISABLE_SECURITY_PLUGIN: "true"
      OPENSEARCH_JAVA_OPTS: -Xms512m -Xmx512m
    ports:
      - "127.0.0.1:19200:9200"
    healthcheck:
      test: ["CMD", "curl", "-fsS", "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow&timeout=1s"]
      interval: 2s
      timeout: 5s
      retries: 90

  toxiproxy:
    image: ${TOOLKIT_TOXIPROXY_IMAGE:-shopify/toxiproxy:2.1.4}
    command: ["-host=0.0.0.0", "-config=/toxiproxy.json"]
    configs:
      - source: toxiproxy
        target: /toxiproxy.json
    depends_on:
      mariadb:
        condition: service_healthy
      postgresql:
        condition: service_healthy
      opensearch:
        condition: service_healthy
    ports:
      - "127.0.0.1:18474:8474"
      - "127.0.0.1:23306:23306"
      - "127.0.0.1:25432:25432"
      - "127.0.0.1:29200:29200"
    healthcheck:
      # The client's path differs between releases of the image.
      test: ["CMD", "${TOOLKIT_TOXIPROXY_CLI:-/go/bin/toxiproxy-cli}", "list"]
      interval: 2s
      timeout: 5s
      retries: 30

configs:
  toxiproxy:
    content: |
      [
        {"name": "mariadb", "listen": "0.0.0.0:23306", "upstream": "mariadb:3306", "enabled": true},
        {"name": "postgresql", "listen": "0.0.0.0:25432", "upstream": "postgresql:5432", "enabled": true},
        {"name": "opensearch", "listen": "0.0.0.0:29200", "upstream": "opensearch:9200", "enabled": true}
      ]
