# From the top of the checkout: docker build --file infra/Dockerfile --tag backbrief .
FROM python:3.11-slim AS build
WORKDIR /checkout
COPY pyproject.toml constraints.txt README.md ./
COPY schemas schemas
COPY tasks tasks
COPY workers workers
COPY src src
RUN python -m venv /opt/backbrief \
    && /opt/backbrief/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
# Harnesses keep transcripts private to their owner, so a container that reads them needs that owner's id.
ARG BACKBRIEF_UID=10001
RUN useradd --no-log-init --uid "$BACKBRIEF_UID" --home-dir /var/lib/backbrief --shell /usr/sbin/nologin backbrief \
    && install -d -o backbrief -m 700 /var/lib/backbrief \
    && install -d /transcripts
COPY --from=build /opt/backbrief /opt/backbrief
ENV PATH=/opt/backbrief/bin:$PATH BACKBRIEF_HOME=/var/lib/backbrief PYTHONUNBUFFERED=1
USER $BACKBRIEF_UID
WORKDIR /var/lib/backbrief
ENTRYPOINT ["backbrief"]
CMD ["--help"]
