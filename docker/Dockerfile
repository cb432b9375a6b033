# Build from the repository's root: docker build --file docker/Dockerfile .
FROM python:3.11-slim AS build
RUN python -m venv /opt/recollect
WORKDIR /source
COPY requirements/base.txt requirements/
RUN /opt/recollect/bin/pip install --no-cache-dir --require-hashes -r requirements/base.txt
COPY . .
RUN /opt/recollect/bin/pip install --no-cache-dir --no-deps --no-build-isolation .

FROM python:3.11-slim
# A new volume takes its owner and mode from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home recollect \
    && install --directory --owner recollect --group recollect --mode 0700 /data /secrets
COPY --from=build /opt/recollect /opt/recollect
COPY --chmod=0644 docker/make_secrets.py /opt/make_secrets.py
ENV PATH=/opt/recollect/bin:$PATH
ENV RECOLLECT_HOME=/data
ENV RECOLLECT_HOST=0.0.0.0
ENV RECOLLECT_AUTOSTART=off
USER 10001
WORKDIR /data
EXPOSE 8787
CMD ["recollect", "up"]
