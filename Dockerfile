# Untested: this file has not been built. See docs/how-to/deploy.md.
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE NOTICE ./
COPY src src
RUN python -m venv /opt/lakemark \
    && /opt/lakemark/bin/pip install --no-cache-dir --constraint constraints.txt '.[kafka,mysql,notify,opensearch,postgres,samples,sso]'

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --home-dir /data --no-create-home lakemark \
    && install --directory --owner lakemark --group lakemark --mode 700 /data
COPY --from=build /opt/lakemark /opt/lakemark
# A published port does not reach loopback, and any other address needs logins.
ENV PATH=/opt/lakemark/bin:$PATH LAKEMARK_DATA=/data LAKEMARK_HOST=0.0.0.0 LAKEMARK_PORT=8090 LAKEMARK_AUTH=true
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8090
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['LAKEMARK_PORT'])); c.request('GET', '/health'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["lakemark"]
CMD ["serve"]
