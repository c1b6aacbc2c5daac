ARG BASE=python:3.11-slim

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY placement placement
COPY migrations migrations
RUN python -m venv /opt/placement && /opt/placement/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM ${BASE}
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/placement placement
COPY --from=build /opt/placement /opt/placement
# With no PLACEMENT_DATABASE_URL the database is /var/lib/placement/placement.db. Mount a volume there to keep it.
ENV PATH=/opt/placement/bin:$PATH XDG_STATE_HOME=/var/lib
# Compiled kernels are kept here, since nothing else may be writable.
ENV NUMBA_CACHE_DIR=/tmp/placement-kernels
# A number, so that Kubernetes can check runAsNonRoot.
USER 10001:10001
WORKDIR /var/lib/placement
EXPOSE 8080
ENTRYPOINT ["placement"]
# Every address, of IPv6 and of IPv4.
CMD ["serve", "--listen", "[::]:8080"]
