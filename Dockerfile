FROM python:3.11.14-slim-bookworm AS base

FROM base AS build
COPY . /source
RUN python -m venv /opt/monitor && /opt/monitor/bin/pip install --no-cache-dir \
    --constraint /source/requirements.lock "/source[s3,aws,avro,protobuf]"

FROM base
COPY --from=build /opt/monitor /opt/monitor
RUN useradd --uid 10001 --create-home --home-dir /var/lib/monitor monitor
ENV PATH=/opt/monitor/bin:$PATH
# Compiled code goes here. By default it would go under the home folder, on the state's volume.
ENV XDG_CACHE_HOME=/tmp/cache
# A number, so that Kubernetes can tell that it is not root.
USER 10001
# State is kept here, so mount a volume on it.
WORKDIR /var/lib/monitor
EXPOSE 9797
ENTRYPOINT ["monitor"]
CMD ["run", "--config", "/etc/monitor/monitor.yaml"]
