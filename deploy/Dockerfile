# From the repository's root: docker build -f deploy/Dockerfile -t checkrein .
FROM python:3.11-slim AS build
# "cluster" adds the drivers for Kafka and PostgreSQL.
ARG EXTRAS=""
COPY . /source
RUN python -m venv /opt/checkrein
RUN /opt/checkrein/bin/pip install -c /source/requirements.lock "/source${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --home-dir /var/lib/checkrein --no-create-home checkrein \
    && install -d -m 700 -o checkrein -g checkrein /var/lib/checkrein
COPY --from=build /opt/checkrein /opt/checkrein
ENV PATH=/opt/checkrein/bin:$PATH CHECKREIN_HOME=/var/lib/checkrein
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
VOLUME /var/lib/checkrein
EXPOSE 4317 4318 4319
HEALTHCHECK --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:4319/healthz')"]
ENTRYPOINT ["checkrein"]
CMD ["serve", "--host", "0.0.0.0"]
