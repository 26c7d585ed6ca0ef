# From the repository's root: docker build --file docker/Dockerfile --target cpu --tag archscout:cpu .
FROM python:3.11-slim-bookworm AS base
ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1
RUN useradd --uid 1000 --create-home archscout && install --directory --owner archscout --mode 700 /data
COPY requirements.txt /build/


FROM base AS agent
RUN pip install --constraint /build/requirements.txt numpy onnxruntime ai-edge-litert
WORKDIR /app
COPY search_engine/__init__.py search_engine/
COPY search_engine/agent search_engine/agent
USER 1000
ENTRYPOINT ["python", "-m", "search_engine.agent"]


FROM base AS wheel
COPY pyproject.toml README.md /source/
COPY search_engine /source/search_engine
COPY webapp /source/webapp
COPY frontend /source/frontend
RUN pip wheel --no-deps --wheel-dir /wheel /source


FROM base AS app
ENV ARCHSCOUT_HOME=/data HF_HOME=/data/hub
WORKDIR /data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["archscout"]
CMD ["up", "--host", "0.0.0.0"]


# torch's usual build brings CUDA's libraries, and the NVIDIA Container Toolkit brings the driver.
FROM app AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN pip install --requirement /build/requirements.txt
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install --no-deps /wheel/*.whl
USER 1000


FROM app AS cpu
RUN pip install --no-deps --constraint /build/requirements.txt --index-url https://download.pytorch.org/whl/cpu torch \
    && pip install --requirement /build/requirements.txt
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install --no-deps /wheel/*.whl
USER 1000
