# docker build --target cpu -t lowdisc .
# docker build --target gpu -t lowdisc-gpu .

FROM python:3.12-slim AS wheel
WORKDIR /source
COPY . .
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheel . && cp constraints.txt /wheel

FROM python:3.12-slim AS base
# Redis is for a container that runs alone, with no --redis-url.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends redis-server \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 lowdisc \
    && install --directory --owner lowdisc --mode 700 /data
COPY --from=wheel /wheel /wheel
RUN pip install --no-cache-dir --constraint /wheel/constraints.txt /wheel/*.whl
# The package's own folder, where Numba would keep its compiled kernels, is not writable.
ENV LOWDISC_DATA_DIR=/data NUMBA_CACHE_DIR=/home/lowdisc/.cache/numba
WORKDIR /home/lowdisc
EXPOSE 8000
ENTRYPOINT ["lowdisc"]
CMD ["serve", "--host", "0.0.0.0"]

FROM base AS gpu
# The extra brings CUDA's libraries, and the NVIDIA Container Toolkit brings the driver.
RUN pip install --no-cache-dir --constraint /wheel/constraints.txt "$(ls /wheel/*.whl)[gpu]"
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001

# Last, so that it is the default.
FROM base AS cpu
USER 10001
