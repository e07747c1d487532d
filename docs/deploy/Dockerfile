# From the top of the repository: docker build -f docs/deploy/Dockerfile -t reindex-toolkit .
FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY toolkit toolkit
COPY scenarios scenarios
COPY schema schema
RUN python -m venv /opt/toolkit && /opt/toolkit/bin/pip install --no-cache-dir --constraint constraints.txt ".[postgresql]"

FROM python:3.14-slim
COPY --from=build /opt/toolkit /opt/toolkit
ENV PATH=/opt/toolkit/bin:$PATH TOOLKIT_CONFIG=/etc/toolkit/toolkit.toml
USER 65534:65534
EXPOSE 9464
# Whether the process answers. /healthz would also fail during an outage, which no restart mends.
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/metrics', timeout=5)"]
ENTRYPOINT ["toolkit"]
# Every address of the container, so that the port can be published.
CMD ["poll", "--standby", "--metrics-port", "9464", "--metrics-host", "0.0.0.0", "--log-format", "json"]
