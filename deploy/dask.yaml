# For a scheduler, workers and a runner that you start yourself. The image has it in /etc/dask.
distributed:
  comm:
    # A scheduler runs anyone's code, so only those who hold the key may connect.
    require-encryption: true
    tls:
      ca-file: /run/secrets/dask.pem
      scheduler: {cert: /run/secrets/dask.pem}
      worker: {cert: /run/secrets/dask.pem}
      client: {cert: /run/secrets/dask.pem}
    # A worker deep in compiled code answers nobody for a while.
    timeouts: {connect: 10m, tcp: 30m}
  scheduler:
    worker-ttl: 30m
    http: {routes: []}
  worker:
    http: {routes: []}
