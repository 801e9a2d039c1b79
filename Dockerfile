# The service. docs/running-the-service.md says how to build and run it.
FROM python:3.11-slim AS build
RUN pip install uv
WORKDIR /source
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/gpuplan uv sync --frozen --no-dev --no-editable --compile-bytecode

FROM python:3.11-slim
COPY --from=build /opt/gpuplan /opt/gpuplan
ENV PATH=/opt/gpuplan/bin:$PATH
RUN useradd --system gpuplan && install -d -o gpuplan /data
USER gpuplan
WORKDIR /data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["gpuplan", "serve", "--host", "0.0.0.0"]
