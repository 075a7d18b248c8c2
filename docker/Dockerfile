FROM python:3.12-slim AS build
RUN python -m venv /opt/peerdrift
ENV PATH=/opt/peerdrift/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY constraints.txt pyproject.toml README.md LICENSE ./
COPY peerdrift peerdrift
RUN pip install --constraint constraints.txt .

FROM python:3.12-slim
RUN useradd --uid 10001 --create-home peerdrift && install --directory --owner peerdrift /data
COPY --from=build /opt/peerdrift /opt/peerdrift
# The package is read-only to this user, so numba keeps its compiled kernels elsewhere.
ENV PATH=/opt/peerdrift/bin:$PATH NUMBA_CACHE_DIR=/home/peerdrift/.cache/numba
USER 10001
# The demo uses the kernels of all detectors, so a container starts with them compiled.
RUN peerdrift demo --out /tmp/demo >/dev/null && rm -r /tmp/demo
WORKDIR /data
ENTRYPOINT ["peerdrift"]
CMD ["--help"]
